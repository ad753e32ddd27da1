import { GetSecretValueCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import { sharedClient, whileTrying } from "./client.ts";

const secretsManager = sharedClient(SecretsManagerClient);

/** Reads afresh each time, so that a rotated secret takes effect at the next connection. */
export async function readSecret(id: string, signal?: AbortSignal): Promise<string> {
  const { SecretString, SecretBinary } = await secretsManager()
    .send(new GetSecretValueCommand({ SecretId: id }), { abortSignal: signal })
    .catch(whileTrying(`read the secret ${id}`));
  return SecretString ?? new TextDecoder().decode(SecretBinary);
}
