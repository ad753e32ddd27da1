/** Opens the lake that a command names. */
import { pathToFileURL } from "node:url";
import type { Log } from "../base/runtime.ts";
import type { SourceConfig } from "../config/config.ts";
import { refuse } from "../config/refuse.ts";
import type { RulesConfig } from "../config/rules.ts";
import { holdsIceberg, type Lake } from "../ops/readers/lake.ts";
import { compileRules, withoutSecrets } from "../rules/compile.ts";
import type { Rules } from "../rules/rules.ts";
import { DEFAULT_SOURCE } from "../setup/load.ts";
import type { FileSinkConfig } from "../sinks/files/options.ts";
import { objectStoreOpener } from "../stores/open.ts";
import { configure } from "./options.ts";
import { cliRuntime, sinkEnvironment } from "./runtime.ts";

/** Takes a folder's path too. What the lake holds tells its protocol, so the URI need not. */
export async function openLake(place: string, configPath: string | undefined): Promise<Lake> {
  const uri = /^[a-z\d+]+:\/\//.test(place) ? place : pathToFileURL(place).href;
  const { sources, changefeed } = configure({ config: configPath }, await withProtocol(uri));
  // One source's time zone may be that of a TiCDC which wrote the lake. Several are Tailrace's, which writes UTC.
  const source = sources.length === 1 ? (sources[0] as SourceConfig) : DEFAULT_SOURCE;
  const { sink } = changefeed;
  if (sink.family !== "files" && sink.family !== "iceberg")
    return refuse("A lake is s3://bucket/prefix or file:///directory.");
  const { location } = sink;
  const { log } = cliRuntime();
  const rules = await readingRules(changefeed.rules, log);
  const lake = { location, store: objectStoreOpener()(location), source, rules, log };
  if (sink.family === "files") return { ...lake, options: sink };
  const options = configure({}, `${location}?protocol=csv`).changefeed.sink as FileSinkConfig;
  const { openCatalog } = await import("../iceberg/catalogs/open.ts");
  const catalog = await openCatalog(sink.catalog, { ...sinkEnvironment("", cliRuntime()), readOnly: true });
  return { ...lake, options, catalog };
}

/** A lake's values have been masked already, its tables routed, and any shadow table in it holds rows that are needed. */
async function readingRules({ routes, ...config }: RulesConfig, log: Log): Promise<Rules> {
  const compile = (more: Partial<RulesConfig>) =>
    compileRules({ ...config, masks: [], keepsShadowTables: true, ...more }, withoutSecrets(log));
  if (!routes) return compile({});
  const [rules, { mayBeTarget }] = await Promise.all([compile({ selectors: [] }), compile({ routes })]);
  return {
    ...rules,
    includes: (table) => rules.includes(table) || mayBeTarget(table),
    // Event filters speak of the source's names and statements, and a target's are neither.
    ignoresDdl: (table, type, sql) => !mayBeTarget(table) && rules.ignoresDdl(table, type, sql),
  };
}

async function withProtocol(uri: string): Promise<string> {
  if (/[?&]protocol=/.test(uri) || !/^(?:s3|file):/.test(uri)) return uri;
  const [location = "", query] = uri.split("?");
  const isIceberg = /[?&]catalog-uri=/.test(uri) || (await holdsIceberg(objectStoreOpener()(location)));
  return `${uri}${query === undefined ? "?" : "&"}protocol=${isIceberg ? "iceberg" : "csv"}`;
}
