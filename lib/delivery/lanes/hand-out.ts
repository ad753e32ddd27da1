/** Cuts deferred rows into shares for the lanes, and gives what comes back to the round's writer. */
import type { ChangeId } from "../../log/logged-change.ts";
import type { Slice, Window } from "../../log/window.ts";
import type { TableVersion } from "../../schema/events.ts";
import type { Adopter } from "../../sinks/shares.ts";
import type { RoundWriter } from "../../sinks/sink.ts";
import type { Share } from "../../transform/deferred/backlog.ts";
import { Deferral, type Encode, MAX_SHARE_ROWS } from "../../transform/deferred/deferral.ts";
import { play } from "../../transform/deferred/play.ts";
import { type SplitSettings, splitRule } from "../../transform/split.ts";
import type { RoundStart } from "../round-start.ts";
import type { Crew } from "./crew.ts";
import { type EncodeAnswer, type EncodeTask, type RoundName, treatmentsOf } from "./tasks.ts";

const MAX_SHARE_BYTES = 32 << 20;

/** The round that is being built. */
export interface Building {
  readonly round: RoundName;
  readonly nowMs: number;
  readonly window: Window;
  readonly writer: RoundWriter<unknown, unknown>;
  readonly splitting: SplitSettings;
  drain(): Promise<void>;
}

/** `undefined` where nothing is gained by it: there is one lane, and the sink takes its rows one by one. */
export function openDeferral(start: RoundStart, building: Building): Deferral | undefined {
  const { rules, sink, crew } = start;
  const { window: changes, writer, drain } = building;
  const stage = { changes, rules, sink, splits: splitRule(sink.splitPolicy, building.splitting), writer, drain };
  const here: Encode = async (backlog, stretch) => {
    const share = backlog.whole(stretch);
    return [[share, await play(share, stage)]];
  };
  const encode =
    crew && writer.adopter ? handOut(start, building, crew, writer.adopter, here) : writer.lineWriter && here;
  return encode && new Deferral(changes.count, encode);
}

function handOut(start: RoundStart, building: Building, crew: Crew, adopter: Adopter, here: Encode): Encode {
  return async (backlog, stretch) => {
    const { rows, bytes } = backlog.sizeOf(stretch);
    const count = crew.sharesFor(start, bytes);
    if (count < 2) return here(backlog, stretch);

    const turns = Math.ceil(Math.max(rows / MAX_SHARE_ROWS, bytes / MAX_SHARE_BYTES) / count);
    const shares = backlog.cut(stretch, count * turns);
    const tasks = shares.map((share) => taskOf(share, start, building, adopter));
    const answers = await crew.run<EncodeAnswer>(start, tasks);
    for (const { triedPaths = [] } of answers) start.rules.noteTriedPaths(triedPaths);
    const encoded = answers.flatMap(({ pieces }, at) => {
      const tables = [...(tasks[at] as EncodeTask).briefs.keys()];
      return pieces.map((piece) => ({ ...piece, table: tables[piece.table] as TableVersion }));
    });
    // The writer meets the tables in the order in which it would have met their rows.
    for (const piece of encoded.sort((a, b) => Number(a.firstTs - b.firstTs))) adopter.adopt(piece);
    return shares.map((share, at) => [share, (answers[at] as EncodeAnswer).notes]);
  };
}

function taskOf(
  { courses, ...listing }: Share,
  { rules, source }: RoundStart,
  building: Building,
  adopter: Adopter,
): EncodeTask {
  const { round, nowMs, window } = building;
  const { thresholdTs, safeMode, splitBeforeThreshold, outputRawChangeEvent } = building.splitting;
  const { slices, ids } = renumbered(window, listing.ids);
  const tables = new Set(courses.flatMap(({ way }) => (typeof way === "string" ? [] : way.table)));
  return {
    kind: "encode",
    round,
    nowMs,
    source: { ...source, schemaSql: undefined, database: undefined },
    splitting: { thresholdTs, safeMode, splitBeforeThreshold, outputRawChangeEvent },
    slices,
    listing: { ...listing, ids },
    courses: courses.map(({ route: { basis }, way }) => ({
      basis,
      way: typeof way === "string" ? way : { table: way.table, shard: way.shard },
      treatments: treatmentsOf(rules, basis.table, round),
    })),
    briefs: new Map([...tables].map((table) => [table, adopter.brief(table)])),
  };
}

/** For a window of only the slices that hold these changes. */
function renumbered(window: Window, given: Uint32Array): Pick<EncodeTask, "slices"> & { ids: Uint32Array } {
  const shifts = new Map<Slice, number>();
  const ids = new Uint32Array(given.length);
  let [last, shift, count]: [Slice | undefined, number, number] = [undefined, 0, 0];
  for (let row = 0; row < given.length; row++) {
    const id = given[row] as ChangeId;
    const slice = window.sliceOf(id);
    if (slice !== last) {
      if (!shifts.has(slice)) {
        shifts.set(slice, count - slice.first);
        count += slice.count;
      }
      last = slice;
      shift = shifts.get(slice) as number;
    }
    ids[row] = id + shift;
  }
  return { ids, slices: [...shifts.keys()].map(({ shard, info, from, count }) => ({ shard, info, from, count })) };
}
