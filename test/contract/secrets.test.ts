import { CreateSecretCommand, PutSecretValueCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import { expect, onTestFinished, test } from "vitest";
import { secretReader } from "../../lib/stores/open.ts";
import { startMoto } from "../support/moto.ts";

test("a secret is read by name or ARN, as text or binary, and afresh after a rotation", async () => {
  onTestFinished((await startMoto()).stop);
  const client = new SecretsManagerClient();
  const read = secretReader();
  const { ARN } = await client.send(new CreateSecretCommand({ Name: "db", SecretString: "first" }));
  expect(await read("db")).toBe("first");
  await client.send(new PutSecretValueCommand({ SecretId: ARN, SecretBinary: Buffer.from("sécond") }));
  expect(await read(ARN)).toBe("sécond");
  await expect(read("absent")).rejects.toThrow("read the secret absent: ResourceNotFoundException");
});
