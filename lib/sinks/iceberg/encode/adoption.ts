/** What a changefeed with no state makes of the tables that are there already. */
import pMap from "p-map";
import { Stop } from "../../../base/errors.ts";
import type { Catalog } from "../../../iceberg/catalogs/catalog.ts";
import type { CatalogConfig } from "../../../iceberg/catalogs/config.ts";
import { REQUESTS_AT_ONCE } from "../../../iceberg/snapshot.ts";
import { notOurs } from "../conflicts.ts";
import { FORMAT, type IcebergState } from "../plan.ts";
import { readNotes } from "../properties.ts";

/**
 * Only a replay from beyond their last change may go on with the changefeed's own tables. Those of others are left
 * alone, and stop the changefeed if it comes to need their names.
 */
export async function firstState(
  catalog: Catalog,
  config: CatalogConfig,
  { changefeed, replayFromTs }: { changefeed: string; replayFromTs: bigint | undefined },
): Promise<IcebergState> {
  const own = await ownTables(catalog, changefeed);
  for (const { name, notes } of own) {
    if (replayFromTs === undefined) throw notOurs(name, "another state of this changefeed wrote it");
    if (BigInt(notes.progress.commitTs) >= replayFromTs)
      throw notOurs(name, "holds changes that this replay would write again");
  }
  return {
    format: FORMAT,
    catalog: config,
    tables: own.map(({ name, notes: { table: subject, progress, gone } }) => ({
      subject,
      name,
      round: progress.roundId,
      dropped: gone,
      visitedMs: 0,
    })),
    marks: own.flatMap(({ notes: { table, stale = [] } }) => stale.map((mark) => ({ ...mark, table }))),
  };
}

export async function ownTables(catalog: Catalog, changefeed: string) {
  const found = await pMap(
    await catalog.list(),
    async (name) => {
      // A catalog may have tables that the sink cannot open, such as those of other format versions.
      const table = await catalog
        .load(name)
        .catch((error) => (error instanceof Stop ? undefined : Promise.reject(error)));
      const notes = readNotes(table?.metadata.properties);
      return notes?.progress.changefeed === changefeed ? [{ name, notes }] : [];
    },
    { concurrency: REQUESTS_AT_ONCE },
  );
  return found.flat();
}
