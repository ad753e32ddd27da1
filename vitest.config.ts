import { existsSync } from "node:fs";
import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

/** These take minutes or need more tools, so each has a command of its own. */
const APART = ["localstack", "brokers", "trino", "package", "differential", "iceberg"];
const offline = { setupFiles: ["test/support/offline.ts"], testTimeout: 300_000, hookTimeout: 600_000 };
const shared = { ...offline, globalSetup: ["test/support/tools.ts"] };

export default defineConfig({
  test: {
    // Read here, since the tests' own environment has its endpoint replaced.
    provide: { givenEndpoint: process.env.AWS_ENDPOINT_URL },
    // Most tests wait for a server or a child process, so even two cores have room for two.
    maxWorkers: Math.max(2, availableParallelism() - 1),
    projects: [
      {
        test: {
          ...shared,
          name: "main",
          include: ["test/**/*.test.ts"],
          exclude: [...APART, "mariadb"].map((name) => `test/${name}/**`),
        },
      },
      // The part of "main" that needs no server, for use while editing.
      { test: { ...offline, name: "quick", include: ["test/unit/*.test.ts"], provide: { quick: true } } },
      {
        test: {
          ...shared,
          name: "mariadb",
          include: [
            "test/mariadb/*.test.ts",
            "test/binlog/*.test.ts",
            "test/integration/{check-server,mysql,mysql-between-runs,mysql-loads,mysql-source,replica-ddl,replica-loads,replica-matching}.test.ts",
          ],
          provide: { mariadb: true },
        },
      },
      ...APART.map((name) => ({
        test: {
          ...offline,
          name,
          include: [`test/${name}/*.test.ts`],
          globalSetup: [...shared.globalSetup, ...[`test/${name}/tools.ts`].filter(existsSync)],
        },
      })),
    ],
  },
});
