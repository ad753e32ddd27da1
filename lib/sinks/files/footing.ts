/**
 * Whether the lake is the one that the changefeed's state describes. Where it is not, going on would leave rows out,
 * write them twice, or write them in two ways, so the changefeed stops before it commits anything.
 */
import { requireFormat, Stop } from "../../base/errors.ts";
import type { ObjectStore } from "../../stores/stores.ts";
import { METADATA_KEY, parseDataKey, parseMetadata, parseSchemaKey } from "../lake/layout.ts";
import type { NewRound } from "../sink.ts";
import { conflict, deleted } from "./conflicts.ts";
import { extensionOf } from "./formats.ts";
import type { FileSinkConfig } from "./options.ts";
import { type FileState, FORMAT } from "./plan.ts";

export interface Footing {
  /** The state to go on from; none for a lake that this changefeed has not written to. */
  readonly state: FileState | undefined;
  /** The checkpoint that the lake had when this changefeed came to it; none if it was empty. */
  readonly foundTs: bigint | undefined;
  /** The lake holds rows that this changefeed adds to, and did not write. */
  readonly adopted: boolean;
  /** The round may only write again what is there already. */
  readonly repeats: boolean;
  /** A file of the lake that a replay goes on with. A round that writes none still raises that lake's checkpoint. */
  readonly witness?: string | undefined;
}

const REWRITE = "give the sink a new prefix and write it again with `tailrace resume --from 1`";

export const kindOf = (config: FileSinkConfig) =>
  `${config.protocol} in the ${config.layout} layout, as .${extensionOf(config)}`;

/** The options that a reader must be told, by name. A header shows itself, and the hive layout's values have one form. */
export function encodingOf(config: FileSinkConfig): Record<string, unknown> {
  const { csv, canalJson, debezium, terminator } = config;
  const ofProtocol = {
    csv: {
      terminator,
      delimiter: csv.delimiter,
      quote: csv.quote,
      null: csv.nullMarker,
      "include-commit-ts": csv.includeCommitTs,
      "include-seq": csv.includeSeq,
      "output-old-value": csv.outputOldValue,
      "binary-encoding-method": csv.binaryEncoding,
    },
    "canal-json": { terminator, "enable-tidb-extension": canalJson.tidbExtension },
    debezium: {
      terminator,
      "decimal-handling": debezium.decimalHandling,
      "bigint-unsigned-handling": debezium.bigintUnsignedHandling,
    },
    parquet: {},
  }[config.protocol];
  const names = { "date-separator": config.dateSeparator, "file-index-digit": config.fileIndexDigits };
  return config.layout === "hive" ? {} : { ...names, ...ofProtocol };
}

export async function findFooting(
  store: ObjectStore,
  config: FileSinkConfig,
  { state, replayFromTs, followsOtherSink }: NewRound<FileState>,
): Promise<Footing> {
  if (state) requireFormat("The state of the file sink", state.format, FORMAT);
  const metadata = await store.get(METADATA_KEY);
  const lakeTs = metadata && (parseMetadata(metadata) ?? 0n);
  if (state?.witness && (state.location === config.location || (await exists(store, state.witness))))
    return ownFooting(state, config, lakeTs);

  const found = lakeTs === undefined ? undefined : await someFile(store);
  if (lakeTs === undefined || found === undefined)
    return { state: undefined, foundTs: undefined, adopted: false, repeats: false };
  const { layout, extension } = parseDataKey(found) ?? { layout: config.layout, extension: extensionOf(config) };
  const comesFromElsewhere = state?.witness || followsOtherSink;
  if (comesFromElsewhere || layout !== config.layout || extension !== extensionOf(config)) throw conflict(found);
  if (replayFromTs !== undefined && lakeTs >= replayFromTs) {
    throw new Stop(
      "sink-conflict",
      "The lake already holds changes that this replay would write again.",
      "Give the sink a new prefix, and resume.",
    );
  }
  // Only a hive lake says enough of itself for a new state to go on with it.
  const adopted = replayFromTs !== undefined || layout === "hive";
  const witness = replayFromTs === undefined ? undefined : found;
  return { state: undefined, foundTs: lakeTs, adopted, repeats: !adopted, witness };
}

export async function isLake(store: ObjectStore): Promise<boolean> {
  return (await store.get(METADATA_KEY)) !== undefined && (await someFile(store)) !== undefined;
}

function ownFooting(state: FileState, config: FileSinkConfig, lakeTs: bigint | undefined): Footing {
  const mismatch = (problem: string, cure: string) => new Stop("sink-conflict", problem, `${cure}, or ${REWRITE}.`);
  if (lakeTs === undefined) throw deleted(config.location);
  if (state.kind !== kindOf(config))
    throw mismatch(`The lake holds ${state.kind}, and the sink is now ${kindOf(config)}.`, "Put that back and resume");
  for (const [name, value] of Object.entries(encodingOf(config))) {
    const [was, is] = [state.encoding?.[name] ?? value, value].map((setting) => JSON.stringify(setting));
    if (was !== is)
      throw mismatch(`The lake was written with ${name} = ${was}, and it is now ${is}.`, "Put that back and resume");
  }

  const ownTs = BigInt(state.checkpointTs ?? lakeTs);
  const foundTs = state.foundTs === undefined ? undefined : BigInt(state.foundTs);
  const checkpoints = `its checkpoint is ${lakeTs}, and this changefeed's is ${ownTs}.`;
  if (lakeTs < ownTs) throw mismatch(`The lake lacks changes: ${checkpoints}`, "Restore its newest copy and resume");
  if (lakeTs > ownTs && lakeTs !== foundTs) {
    throw mismatch(
      `Another changefeed, or a newer copy of this one's state, has written to the lake: ${checkpoints}`,
      "Use the state that wrote it",
    );
  }
  const adopted = state.adopted === true;
  return { state, foundTs, adopted, repeats: !adopted && lakeTs > ownTs };
}

/** Holds a round that `repeats` to the files that are there. Publishing then finds out whether the bytes are the same. */
export async function requireRepeat(
  store: ObjectStore,
  { repeats, foundTs = 0n }: Footing,
  keys: readonly string[],
  checkpointTs: bigint,
): Promise<void> {
  if (!repeats) return;
  const refusal = conflict(`a lake with the checkpoint ${foundTs}`);
  if (keys.length === 0 && checkpointTs > foundTs) throw refusal;
  for (const key of keys) if (!(await exists(store, key))) throw refusal;
}

async function exists(store: ObjectStore, key: string): Promise<boolean> {
  for await (const found of store.list(key)) return found.key === key;
  return false;
}

/** A data file if there is one, since its name tells the most. */
async function someFile(store: ObjectStore): Promise<string | undefined> {
  let schema: string | undefined;
  for await (const { key } of store.list("")) {
    if (parseDataKey(key)) return key;
    if (parseSchemaKey(key) || key.startsWith("_catalog/")) schema ??= key;
  }
  return schema;
}
