/** How a sink signs in, and whom it trusts. */
import * as z from "zod";
import { readText } from "./files.ts";

/** Given outright on the command line. A deployment names a `secret` that holds the same members, as JSON. */
export interface Credentials {
  readonly username?: string | undefined;
  readonly password?: string | undefined;
  readonly token?: string | undefined;
  readonly secret?: string | undefined;
}

/** The text of PEM files. */
export interface Tls {
  readonly verify: boolean;
  readonly ca?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
}

export const optionalText = z
  .string()
  .optional()
  .transform((text) => text || undefined);

export function tlsConfig(
  on: boolean,
  verify: boolean,
  paths: Record<"ca" | "cert" | "key", string | undefined>,
): Tls | undefined {
  const [ca, cert, key] = [paths.ca, paths.cert, paths.key].map((path) => path && readText(path));
  return on || ca || cert ? { verify, ca, cert, key } : undefined;
}
