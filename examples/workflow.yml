# A GitHub Actions workflow for a project with a sunglasses.lock. Copy it to .github/workflows/, and
# set the repository's variables SUNGLASSES_GIT and SUNGLASSES_COMMIT to the source to build.
name: MCP servers
on: [push, pull_request]

jobs:
  check:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v5
      - run: cargo install --locked --git "$GIT" --rev "$COMMIT" sunglasses
        env:
          GIT: ${{ vars.SUNGLASSES_GIT }}
          COMMIT: ${{ vars.SUNGLASSES_COMMIT }}
      # --probe would run the pull request's code, so add it only to a job that has no secrets.
      - run: sunglasses check --sarif > sunglasses.sarif
      - if: ${{ !cancelled() }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: sunglasses.sarif
