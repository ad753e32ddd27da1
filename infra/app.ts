/** What `cdk synth` and `cdk deploy` run. `-c config=<path>` names another file than `tailrace.toml`. */
import { App } from "aws-cdk-lib";
import { UsageError } from "../lib/base/errors.ts";
import { stackFromToml } from "./stack.ts";

const app = new App();
try {
  stackFromToml(app, app.node.tryGetContext("config") ?? "tailrace.toml");
} catch (error) {
  if (!(error instanceof UsageError)) throw error;
  console.error(error.message);
  process.exit(2);
}
