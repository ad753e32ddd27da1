/** Opens the lake that a command names. */
import { pathToFileURL } from "node:url";
import { refuse } from "../config/refuse.ts";
import type { Lake } from "../ops/readers/lake.ts";
import { compileRules } from "../rules/compile.ts";
import { objectStoreOpener } from "../stores/open.ts";
import { configure } from "./options.ts";
import { cliRuntime, withoutSecrets } from "./runtime.ts";

/** Takes a folder's path too. Each file's name tells its protocol, so the URI need not. */
export async function openLake(place: string, configPath: string | undefined): Promise<Lake> {
  const uri = /^[a-z\d+]+:\/\//.test(place) ? place : pathToFileURL(place).href;
  const withProtocol = /[?&]protocol=/.test(uri) ? uri : `${uri}${uri.includes("?") ? "&" : "?"}protocol=csv`;
  const { source, changefeed } = configure({ config: configPath }, withProtocol);
  const { sink } = changefeed;
  if (sink.family !== "files") return refuse("A lake is s3://bucket/prefix or file:///directory.");
  const { log } = cliRuntime();
  // Its values have been masked already, and any shadow table in it holds rows that are needed.
  const rules = await compileRules({ ...changefeed.rules, masks: [], keepsShadowTables: true }, withoutSecrets(log));
  return { location: sink.location, store: objectStoreOpener()(sink.location), options: sink, source, rules, log };
}
