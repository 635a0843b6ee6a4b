# Both hooks run the `sunglasses` on the PATH, which a project's wrapped entries need in any case.
- id: sunglasses-check
  name: Check MCP servers against sunglasses.lock
  description: Fails if an entry is not wrapped, differs from the lock, holds a credential or has an invalid policy.
  entry: sunglasses check
  language: system
  pass_filenames: false
  always_run: true

- id: sunglasses-scan
  name: Scan for credentials
  description: Fails if a staged file holds a credential. No value is printed.
  entry: sunglasses scan --
  language: system
  types: [text]
