/** A hive lake describes its tables under `_catalog/`, apart from the rows. Glue and `tailrace query` read from there. */
import pMap from "p-map";
import { requireFormat } from "../../base/errors.ts";
import { loadObject, OVERLAP } from "../../log/log.ts";
import type { TableName } from "../../schema/table.ts";
import type { ObjectStore } from "../../stores/stores.ts";
import { FORMAT_WITH_SHARDS, type LakeTable } from "../lake/history.ts";
import { hiveFolder } from "../lake/layout.ts";
import type { FileSinkConfig } from "./options.ts";
import { raise } from "./raising.ts";

const PREFIX = "_catalog/";
/** Glue throttles far sooner than S3. */
const GLUE_CALLS_IN_FLIGHT = 4;

export function descriptionKey(table: TableName): string {
  return `${PREFIX}${hiveFolder(table)}.json`;
}

export async function loadDescriptions(store: ObjectStore): Promise<LakeTable[]> {
  return pMap(store.list(PREFIX), ({ key }) => loadDescription(store, key), { concurrency: OVERLAP });
}

export async function publishDescriptions(
  store: ObjectStore,
  descriptions: readonly { key: string; body: Buffer }[],
  { location, glueDatabase, workerCount }: FileSinkConfig,
  signal: AbortSignal | undefined,
): Promise<void> {
  const versionIn = (body: Buffer) => BigInt((JSON.parse(body.toString()) as LakeTable).version);
  await pMap(descriptions, ({ key, body }) => raise(store, key, body, versionIn), { concurrency: workerCount });
  if (!glueDatabase) return;
  const { glueCatalog } = await import("../lake/glue.ts");
  const catalog = await glueCatalog(glueDatabase, location, signal);
  // From what the lake now says, so that an invocation that wakes up late cannot take Glue back.
  const describe = async ({ key }: { key: string }) => catalog.describe(await loadDescription(store, key));
  await pMap(descriptions, describe, { concurrency: GLUE_CALLS_IN_FLIGHT });
}

async function loadDescription(store: ObjectStore, key: string): Promise<LakeTable> {
  const table: LakeTable = JSON.parse((await loadObject(store, key)).toString());
  requireFormat(key, table.format, FORMAT_WITH_SHARDS);
  return table;
}
