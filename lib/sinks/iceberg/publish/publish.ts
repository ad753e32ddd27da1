/** Publishes a stored round: its tables side by side, each through its steps and then its upkeep. */

import pLimit from "p-limit";
import pMap from "p-map";
import { requireFormat, Stop } from "../../../base/errors.ts";
import type { Runtime } from "../../../base/runtime.ts";
import type { Catalog } from "../../../iceberg/catalogs/catalog.ts";
import { MissingFile } from "../../../iceberg/file-io.ts";
import { maintain } from "../../../iceberg/maintenance/maintain.ts";
import type { Bookmark, PublishResult, StoredRound } from "../../sink.ts";
import { REWRITE } from "../conflicts.ts";
import type { IcebergSinkConfig } from "../options.ts";
import { FORMAT, type IcebergPlan } from "../plan.ts";
import { bytesOf, type Chain, chainsOf } from "./chains.ts";
import { takeStep } from "./commit.ts";
import { compactionOnLane } from "./compaction-share.ts";
import { footingOf } from "./footing.ts";
import { type IcebergMark, RoundProgress } from "./progress.ts";
import { RoundTables } from "./tables.ts";

const CHAINS_AT_ONCE = 16;
/** A search, a rewrite or a compaction of a large table takes some hundred MB. */
const LARGE_AT_ONCE = 3;
const LARGE_BYTES = 8 << 20;

export async function publishRound(
  round: StoredRound<IcebergPlan>,
  bookmark: Bookmark<IcebergMark>,
  { catalog, config, runtime }: { catalog: Catalog; config: IcebergSinkConfig; runtime: Runtime },
): Promise<PublishResult> {
  requireFormat(`Round ${round.number}`, round.plan.format, FORMAT);
  const [tables, progress] = [new RoundTables(catalog, round), new RoundProgress(bookmark, config.location)];
  const publishing = { round, tables, progress, runtime };
  const chains = chainsOf(round.plan);

  async function upkeep(place: number): Promise<void> {
    const { table, notes } = await tables.require(place);
    // This also checks a table that had no step. Upkeep must not build on a compaction that the next step will undo.
    if ((await footingOf(table, notes)).parent) return;
    const keepApart = notes.loads?.map(({ sequenceNumber }) => sequenceNumber);
    const retentionMs = config.snapshotRetentionMs;
    const onLane = round.lanes && { writeElsewhere: compactionOnLane(round.lanes) };
    await maintain(catalog, table, { retentionMs, keepApart, runtime, hasTime: () => progress.advance(), ...onLane });
  }

  async function follow({ tables: places, steps }: Chain, at: number): Promise<void> {
    if (!progress.mayGoOn) return;
    for (const step of steps) {
      const outcome = await takeStep(publishing, step);
      if (outcome === "parked") return;
      if (outcome === "committed" && !(await progress.advance()) && step !== steps.at(-1)) return;
    }
    for (const place of places) {
      if ((await tables.require(place)).notes.lackedIn === round.plan.id) progress.noteLacking(place);
      if (progress.mayGoOn) await upkeep(place);
      tables.forget(place);
    }
    await progress.finish(at);
  }

  /** Someone else's expiry can remove the files of a table as it was loaded. */
  async function followAfresh(chain: Chain, at: number): Promise<void> {
    try {
      await follow(chain, at);
    } catch (error) {
      if (!(error instanceof MissingFile)) throw error;
      if (await tables.reload(chain.tables)) return followAfresh(chain, at);
      throw new Stop("sink-conflict", error.message, `Restore it and resume, or ${REWRITE}.`);
    }
  }

  const inTurn = pLimit(LARGE_AT_ONCE);
  async function start(chain: Chain, at: number): Promise<void> {
    if (at < progress.done || !progress.mayGoOn) return;
    const work = () => followAfresh(chain, at);
    return (await bytesOf(chain, round.plan, tables)) < LARGE_BYTES ? work() : inTurn(work);
  }

  // After a failure the others give way, and are waited for: nothing may go on writing behind the caller's back.
  const failures: unknown[] = [];
  const guarded = (chain: Chain, at: number) =>
    start(chain, at).catch((error) => {
      failures.push(error);
      progress.mayGoOn = false;
    });
  await pMap(chains, guarded, { concurrency: CHAINS_AT_ONCE });
  if (failures.length > 0) throw failures[0];
  if (progress.done < chains.length) return { outcome: "unfinished" };
  const lacking = progress.lacking.map((place) => tables.planned(place).subject);
  return { outcome: "flushed", ...(lacking.length > 0 && { lacking }) };
}
