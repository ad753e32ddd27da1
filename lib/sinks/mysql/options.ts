/** Options of the `mysql://` sink. */
import * as z from "zod";
import { type Credentials, optionalText, type Tls, tlsConfig } from "../../config/credentials.ts";
import { refuse } from "../../config/refuse.ts";
import { duration, flag, integer } from "../../config/values.ts";
import { sinkKind } from "../kind.ts";

export interface MysqlSinkConfig {
  readonly family: "mysql";
  readonly host: string;
  readonly port: number;
  readonly credentials: Credentials;
  readonly tls: Tls | undefined;
  /** A server that offers no TLS is used without, as MySQL's own client does by default. */
  readonly tlsIsOptional: boolean;
  readonly connectTimeoutMs: number;
  /** Source transactions are gathered into one SQL transaction until it has this many rows. */
  readonly batchRows: number;
  /** Tables and columns that the replica lacks are made from what is known of them. */
  readonly createTables: boolean;
  /** What the source's DDL is taken to have run under. Without it, that is guessed for each statement. */
  readonly sourceSqlMode: string | undefined;
  readonly redoStorage: string | undefined;
  readonly safeMode: boolean;
}

const mysqlSinkOptions = {
  secret: optionalText,
  tls: z
    .union([z.enum(["preferred", "skip-verify"]), flag], { error: "expected true, false, preferred or skip-verify" })
    .optional(),
  "ssl-ca": optionalText,
  "ssl-cert": optionalText,
  "ssl-key": optionalText,
  timeout: duration.default(10_000),
  "max-txn-row": integer.pipe(z.number().min(1)).default(10_000),
  "create-tables": flag.default(false),
  "source-sql-mode": z
    .string()
    .regex(/^[\w,]*$/, { error: "expected the value of the source's @@sql_mode" })
    .optional(),
  "safe-mode": flag.default(false),
  "redo-storage": z
    .string()
    .regex(/^(?:s3:\/\/[^/]|(?:file|local|nfs):\/\/\/)/, { error: "expected s3://bucket/prefix or file:///directory" })
    .optional(),
};

export const MYSQL = sinkKind({
  schemes: ["mysql", "mysql+ssl", "tidb", "tidb+ssl"],
  options: mysqlSinkOptions,
  ticdcTables: ["sink.mysql-config"],
  build: mysqlSinkConfig,
});

function mysqlSinkConfig(uri: URL, options: z.output<z.ZodObject<typeof mysqlSinkOptions>>): MysqlSinkConfig {
  if (!uri.hostname) refuse("The sink URI names no host. Write mysql://user:password@host:3306/.");
  const files = { ca: options["ssl-ca"], cert: options["ssl-cert"], key: options["ssl-key"] };
  const tls = options.tls ?? (files.ca || files.cert || uri.protocol.endsWith("+ssl:") ? true : "preferred");
  return {
    family: "mysql",
    host: uri.hostname.replace(/^\[|\]$/g, ""),
    port: Number(uri.port || (uri.protocol.startsWith("tidb") ? 4000 : 3306)),
    credentials: { username: decoded(uri.username), password: decoded(uri.password), secret: options.secret },
    tls: tlsConfig(tls !== false, tls === true, files),
    tlsIsOptional: tls === "preferred",
    connectTimeoutMs: options.timeout,
    batchRows: options["max-txn-row"],
    createTables: options["create-tables"],
    sourceSqlMode: options["source-sql-mode"]?.toUpperCase(),
    redoStorage: options["redo-storage"]?.replace(/^(?:local|nfs):/, "file:").replace(/\?.*/, ""),
    safeMode: options["safe-mode"],
  };
}

function decoded(part: string): string | undefined {
  try {
    return decodeURIComponent(part) || undefined;
  } catch {
    return refuse("The user or password in the URI holds a % that starts no escape. Write it as %25.");
  }
}
