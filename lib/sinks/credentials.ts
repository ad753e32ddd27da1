import { Stop } from "../base/errors.ts";
import type { Credentials } from "../config/credentials.ts";
import type { ReadSecret } from "../stores/stores.ts";

/** A secret is JSON, as RDS and MSK keep theirs, or else a bare password or token. */
export async function resolveCredentials(given: Credentials, readSecret: ReadSecret): Promise<Credentials> {
  if (!given.secret) return given;
  const text = (await readSecret(given.secret)).trim();
  if (!text.startsWith("{")) return { ...given, password: text, token: text };
  try {
    const { username = given.username, password, token } = JSON.parse(text);
    return { username, password, token };
  } catch {
    // The parser's own message would quote the secret.
    throw new Stop("sink-refused", `The secret ${given.secret} is not valid JSON.`, "Mend it, and resume.");
  }
}
