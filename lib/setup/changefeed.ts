/** The settings of one changefeed: TiCDC's keys, and a few of Tailrace's own. */
import * as z from "zod";
import type { Log } from "../base/runtime.ts";
import { check, type Settings, table } from "../config/check.ts";
import type { ChangefeedConfig } from "../config/config.ts";
import { refuse } from "../config/refuse.ts";
import type { MaskConfig, RulesConfig } from "../config/rules.ts";
import { suggestion } from "../config/suggest.ts";
import { duration, flag, integer, timestamp } from "../config/values.ts";
import { type KnownSinkConfig, SINK_KINDS } from "../sinks/kinds.ts";
import { readDispatchers } from "./dispatchers.ts";
import { gatherOptions, protocolOf } from "./gather.ts";

/** Fit for object keys, metric dimensions and CloudFormation ids. */
const CHANGEFEED_ID = /^[A-Za-z0-9][\w-]{0,63}$/;
/** The longest batching window of an event source mapping. */
const MAX_FLUSH_INTERVAL_MS = 300_000;
const MAX_LANES = 64;

const texts = z.array(z.string(), { error: "expected a list of quoted texts" });
const matcher = texts.min(1, { error: 'expected at least one rule, such as "shop.*"' });
const bytes = (most: number) => integer.pipe(z.number().min(1).max(most));

export const columnSelector = table({ matcher, columns: texts });

export const columnMask = table({
  matcher,
  columns: texts,
  method: z.enum(["redact", "hash"]),
  "key-secret": z.string().min(1).optional(),
  "key-env": z.string().min(1).optional(),
}).refine((mask) => !(mask["key-secret"] && mask["key-env"]), { error: "give key-secret or key-env, not both" });

export const eventFilter = table({
  matcher,
  "ignore-event": texts.optional(),
  "ignore-sql": texts.optional(),
  "ignore-insert-value-expr": z.string().optional(),
  "ignore-delete-value-expr": z.string().optional(),
  "ignore-update-old-value-expr": z.string().optional(),
  "ignore-update-new-value-expr": z.string().optional(),
  "ignore-update-only-columns": texts.optional(),
});

/** What every sink takes. */
export const changefeedOptions = z.object({
  "case-sensitive": flag.default(false),
  rules: texts.default([]),
  "keep-shadow-tables": flag.default(false),
  "event-filters": z.array(eventFilter).default([]),
  "column-selectors": z.array(columnSelector).default([]),
  "column-masks": z.array(columnMask).default([]),
  "start-ts": timestamp.optional(),
  "flush-interval": duration.optional(),
  "max-round-bytes": bytes(1 << 30).optional(),
  lanes: integer.pipe(z.number().min(1).max(MAX_LANES)).default(1),
  "max-transaction-bytes": bytes(Number.MAX_SAFE_INTEGER).default(1 << 30),
  "transaction-atomicity": z.enum(["none", "table", ""]).default("none"),
  "on-bad-record": z.enum(["quarantine", "stop"]).default("quarantine"),
  "safe-mode": flag.default(false),
  "split-before-threshold": flag.default(false),
  "output-raw-change-event": flag.default(false),
});

/** The queue sink checks the rest of each dispatcher. */
const dispatchNeeds = z.array(z.object({ matcher: texts, columns: texts.optional(), index: z.string().optional() }));

/** `settings` is a parsed changefeed file, which `flags` overrule. Whatever is wrong is a `UsageError` that names the key. */
export function changefeedFromOptions(
  id: string,
  sinkUri: string,
  settings: Settings = {},
  log?: Log,
  flags: Settings = {},
): ChangefeedConfig<KnownSinkConfig> {
  if (!CHANGEFEED_ID.test(id))
    refuse("A changefeed's name is 1 to 64 letters, digits, - and _, and starts with a letter or digit.");
  const { uri, kind } = readSinkUri(sinkUri, settings);
  const gathered = gatherOptions(uri, settings, kind, [...Object.keys(changefeedOptions.shape), "dispatchers"]);
  const placeOf = (key: string) => (key in flags ? `--${key}` : (gathered.places.get(key) ?? key));
  const options = check(changefeedOptions, { ...gathered.options, ...flags }, placeOf);
  const { routes, others } = readDispatchers(gathered.options, placeOf);
  if (!kind.merges && routes.some(({ merge }) => merge))
    refuse(`${placeOf("dispatchers")}: this sink cannot merge tables. Take out merge = true.`);
  if (!kind.takesLanes && options.lanes > 1)
    refuse(
      `${placeOf("lanes")}: only files and Iceberg can have more than one lane. Take it out, or give some of the tables a changefeed of their own.`,
    );
  const dispatchers = "dispatchers" in kind.options ? others : [];
  const sink = kind.build(uri, check(z.object(kind.options), { ...gathered.options, dispatchers }, placeOf));
  const ignored = [...gathered.ignored];
  if (others.length > dispatchers.length) ignored.push(`the topics and partitions of ${placeOf("dispatchers")}`);

  const flushIntervalMs = options["flush-interval"] ?? kind.flushIntervalMs ?? 1000;
  if (flushIntervalMs > MAX_FLUSH_INTERVAL_MS) log?.warn("flush-interval is cut to 5m, the longest that Lambda waits.");
  if (ignored.length > 0)
    log?.warn(`Ignored, since they have no meaning for this sink in Tailrace: ${ignored.join(", ")}.`);

  return {
    id,
    sink,
    rules: { ...rulesConfig(options, check(dispatchNeeds, dispatchers)), ...(routes.length > 0 && { routes }) },
    startTs: options["start-ts"] || undefined,
    flushIntervalMs: Math.min(flushIntervalMs, MAX_FLUSH_INTERVAL_MS),
    maxRoundBytes: options["max-round-bytes"] ?? kind.maxRoundBytes ?? 32 << 20,
    ...(options.lanes > 1 && { lanes: options.lanes }),
    maxTransactionBytes: options["max-transaction-bytes"],
    atomicTransactions: options["transaction-atomicity"] === "table",
    onBadRecord: options["on-bad-record"],
    safeMode: options["safe-mode"],
    splitBeforeThreshold: options["split-before-threshold"],
    outputRawChangeEvent: options["output-raw-change-event"],
  };
}

/** The URI is never quoted back, since it may hold a password. */
function readSinkUri(text: string, settings: Settings) {
  const schemes = [...new Set(SINK_KINDS.flatMap((kind) => kind.schemes))];
  const uri =
    URL.parse(withOneHost(text.trim())) ??
    refuse(
      "The sink URI is not a URI. Write one such as s3://bucket/prefix?protocol=csv or file:///dir?protocol=csv, and percent-encode any @ : / ? # in a password.",
    );
  if (uri.hash) refuse("The sink URI holds a #, which would cut off what follows. Write it as %23.");
  const scheme = uri.protocol.slice(0, -1);
  const wanted = protocolOf(uri, settings);
  const kind =
    SINK_KINDS.find(({ schemes, protocol = wanted }) => schemes.includes(scheme) && protocol === wanted) ??
    refuse(`There is no ${scheme}:// sink.${suggestion(scheme, schemes) || ` There are: ${schemes.join(", ")}.`}`);
  return { uri, kind };
}

/** TiCDC lists several Kafka brokers where a URI has room for one host. */
function withOneHost(uri: string): string {
  return uri.replace(/^(kafka[^:]*:\/\/[^,/?]+),([^/?]+)([^?]*)\??/, "$1$3?more-brokers=$2&");
}

function rulesConfig(
  options: z.output<typeof changefeedOptions>,
  dispatchers: RulesConfig["dispatchers"],
): RulesConfig {
  return {
    caseSensitive: options["case-sensitive"],
    tables: options.rules.length > 0 ? options.rules : ["*.*"],
    ...(options["keep-shadow-tables"] && { keepsShadowTables: true }),
    eventFilters: options["event-filters"],
    selectors: options["column-selectors"],
    masks: options["column-masks"].map(maskConfig),
    dispatchers,
  };
}

function maskConfig({ matcher, columns, method, ...keys }: z.output<typeof columnMask>): MaskConfig {
  if (method === "redact") return { matcher, columns, method };
  const secret = keys["key-secret"];
  return { matcher, columns, method, key: secret ? { secret } : { env: keys["key-env"] ?? "TAILRACE_MASK_KEY" } };
}
