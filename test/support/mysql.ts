import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import mysql from "mysql2/promise";
import pRetry from "p-retry";
import { mysqlTools } from "../../scripts/toolchain.mjs";
import { freePort } from "./ports.ts";

/** Starts a private MySQL 8 on loopback, with a row binlog and a `root` that has no password. */
export async function startMysql(extraArgs = [], bin = mysqlTools()) {
  const folder = mkdtempSync(join(tmpdir(), "tailrace-mysql-"));
  const port = await freePort();
  const common = ["--no-defaults", `--user=${userInfo().username}`, `--datadir=${folder}/data`];
  await promisify(execFile)(join(bin, "mysqld"), [...common, "--initialize-insecure"]);
  const server = spawn(
    join(bin, "mysqld"),
    [
      ...common,
      "--bind-address=127.0.0.1",
      `--port=${port}`,
      `--socket=${folder}/socket`,
      "--mysqlx=OFF",
      "--character-set-server=utf8mb4",
      "--default-time-zone=+00:00",
      "--innodb-flush-log-at-trx-commit=2",
      "--sync-binlog=0",
      ...extraArgs,
    ],
    { stdio: "ignore" },
  );
  const exited = once(server, "exit");
  const connect = (options = {}) =>
    mysql.createConnection({
      host: "127.0.0.1",
      port,
      user: "root",
      multipleStatements: true,
      supportBigNumbers: true,
      bigNumberStrings: true,
      dateStrings: true,
      jsonStrings: true,
      ...options,
    });
  await (
    await pRetry(() => connect(), {
      retries: 600,
      factor: 1,
      minTimeout: 200,
      shouldRetry: () => server.exitCode === null,
    })
  ).end();

  return {
    bin,
    port,
    uri: `mysql://root@127.0.0.1:${port}/`,
    connect,
    async stop() {
      server.kill("SIGKILL");
      await exited;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
