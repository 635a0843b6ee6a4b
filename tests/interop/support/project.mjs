// A small web application in git, with made-up secrets in the places where developers keep them.

import { generateKeyPairSync } from "node:crypto";

const join = (...pieces) => pieces.join("");

export const PLACEHOLDER = /SUNGLASSES_MASKED_\w+/g;

export const SECRETS = {
  database: join("Vx7q", "Lm2Rz9", "Tk4w"),
  aws: join("AKIA", "Q7ZL3MX5", "R2TW6NVB"),
  session: join("9f3c1b7e", "5a8d2046", "c7e1f09b", "3d5a6e82"),
  broker: join("Hn5w", "Qe8Yb3", "Zc6u"),
  stripe: join("sk_", "live_", "4eC9HqLyjW", "Darj7T1zdp", "8dc2"),
  github: join("ghp_", "k3Jd8Qw1Zx7V", "b5Nm2Lp9Rt4Y", "c6Hs0Fg3Ae8U"),
};

const PRIVATE_KEY = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({
  type: "pkcs8",
  format: "pem",
});

// All that the model must never be sent. Any one line of the key counts.
export const NEVER_SENT = [...Object.values(SECRETS), ...PRIVATE_KEY.split("\n").filter((line) => line.length === 64)];

export const FILES = {
  ".env": `# Local settings.
PORT=3000
DATABASE_URL=postgres://app:${SECRETS.database}@db.internal:5432/app
AWS_ACCESS_KEY_ID=${SECRETS.aws}
LOG_LEVEL=info
SESSION_SECRET="${SECRETS.session}" # Rotated in May.
`,
  "compose.yaml": `services:
  db:
    image: postgres:16
    environment:
      POSTGRES_PASSWORD: ${SECRETS.database}
  queue:
    image: rabbitmq:4
    environment:
      - RABBITMQ_DEFAULT_PASS=${SECRETS.broker}
`,
  "README.md": "# Shop\n\nRun `docker compose up`, and sign in with\n\n    user: admin\n    password: admin123\n",
  "src/pay.js": `const currency = "eur";\nconst stripe = new Stripe("${SECRETS.stripe}");\n`,
  "test/keys/signing.pem": PRIVATE_KEY,
  "test/fixtures/user.json": `{\n  "login": "ada",\n  "token": "${SECRETS.github}"\n}\n`,
};

// Writes the files and commits them. Returns the entries of the two servers that work on them.
export async function createProject(home) {
  for (const name in FILES) home.write(name, FILES[name]);
  home.write("~/.gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n");
  await home.run(["sh", "-ec", 'git init --quiet; git add -- "$@"; git commit --quiet -m Start', "sh", ...Object.keys(FILES)]);
  return {
    files: { command: "mcp-server-filesystem", args: [home.project] },
    git: { command: "mcp-server-git", args: ["--repository", home.project] },
  };
}
