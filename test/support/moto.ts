import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { CreateSecretCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import { motoTools } from "../../scripts/toolchain.mjs";
import { awsResources } from "./aws.ts";
import { freePort } from "./ports.ts";
import { setEnvironment, startServer } from "./servers.ts";

/**
 * Starts moto on loopback, for CloudFormation, Glue, Secrets Manager and the like, and points the SDK and the CDK at
 * it. Services that `startAws` has started keep their own servers.
 */
export async function startMoto() {
  const bin = motoTools();
  const port = await freePort();
  const server = await startServer(join(bin, "moto_server"), ["-H", "127.0.0.1", "-p", String(port)], { port });
  const endpoint = `http://127.0.0.1:${port}`;
  const env = {
    AWS_ENDPOINT_URL: endpoint,
    AWS_ENDPOINT_URL_S3: process.env.AWS_ENDPOINT_URL_S3 ?? endpoint,
    // moto finds a template's bucket only under this host name.
    AWS_ENDPOINT_URL_S3_FOR_CLOUDFORMATION: `http://localhost:${port}`,
    // moto gives a multipart upload a checksum that does not match.
    AWS_RESPONSE_CHECKSUM_VALIDATION: "WHEN_REQUIRED",
  };
  const restore = setEnvironment(env);
  return {
    endpoint,
    env,
    ...awsResources(),
    async createSecret(SecretString) {
      return (await new SecretsManagerClient().send(new CreateSecretCommand({ Name: randomUUID(), SecretString })))
        .Name;
    },
    async stop() {
      restore();
      await server.stop();
    },
  };
}
