/** The part of synthesis that is asynchronous. The construct runs it, with its configuration on standard input. */

import { text } from "node:stream/consumers";
import type { Command } from "commander";
import { Stop } from "../../base/errors.ts";
import { decodeDeployed } from "../../config/deployed.ts";
import { refuse } from "../../config/refuse.ts";
import { sourcesOf } from "../../config/sources.ts";
import { DEFAULT_SOURCE_NAME } from "../../model/channel.ts";
import { compileRules, withoutSecrets } from "../../rules/compile.ts";
import { loadSchemaDump } from "../../schema/dump.ts";
import type { Table } from "../../schema/table.ts";
import { checkRoutes } from "../../transform/routing/check.ts";
import { Targets } from "../../transform/routing/targets.ts";
import { print } from "../runtime.ts";

export function register(program: Command): void {
  program.command("validate", { hidden: true }).action(async () => {
    const { sources, changefeeds } = decodeDeployed(await text(process.stdin), {});
    const warnings: string[] = [];
    const logFor = (place: string) => ({
      info() {},
      warn: (message: string) => void warnings.push(`${place}: ${message}`),
    });
    const dumps = new Map<string, Table[]>();
    for (const { name, schemaSql } of sources) {
      const log = logFor(name === DEFAULT_SOURCE_NAME ? "source" : `sources.${name}`);
      dumps.set(name, schemaSql ? (await loadSchemaDump(schemaSql, log)).tables() : []);
    }
    for (const { id, rules: config, ...changefeed } of changefeeds) {
      try {
        const rules = await compileRules(config, withoutSecrets(logFor(`changefeeds.${id}`)));
        const [names, first] = [sourcesOf(changefeed), new Targets()];
        const tables = names.flatMap((source) => dumps.get(source) ?? []);
        for (const table of tables) if (rules.includes(table) && !table.view) rules.select(table);
        for (const source of names) {
          const targets = new Targets(undefined, { source, first });
          checkRoutes(dumps.get(source) ?? [], rules.forSource(source, names.length > 1), targets);
        }
        rules.warnOfIdleRules(tables);
      } catch (error) {
        if (error instanceof Stop || (error as Error).name === "UsageError")
          refuse(`changefeeds.${id}: ${(error as Error).message}`);
        throw error;
      }
    }
    print(JSON.stringify(warnings));
  });
}
