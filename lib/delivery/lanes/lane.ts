/** A lane: it does one task at a time, and remembers nothing that matters. What it stores counts only once a round names it. */
import { deserialize, serialize } from "node:v8";
import { pMapIterable } from "p-map";
import { MemoryBudget } from "../../base/memory-budget.ts";
import type { ChangefeedConfig } from "../../config/config.ts";
import { loadSegment, type Storage } from "../../log/log.ts";
import { Window } from "../../log/window.ts";
import type { Rules } from "../../rules/rules.ts";
import type { LaneWork } from "../../sinks/shares.ts";
import type { Sink } from "../../sinks/sink.ts";
import type { Course } from "../../transform/deferred/backlog.ts";
import { play } from "../../transform/deferred/play.ts";
import { buildRoute } from "../../transform/routes.ts";
import { wayTo } from "../../transform/routing/way.ts";
import { splitRule } from "../../transform/split.ts";
import { PartObjects } from "../part-objects.ts";
import { loadRound } from "../rounds.ts";
import { loadState, Overtaken } from "../state.ts";
import {
  type CourseOutline,
  type EncodeAnswer,
  type EncodeTask,
  type PublishTask,
  type Request,
  type RoundName,
  type Task,
  termsOf,
  treatmentsOf,
} from "./tasks.ts";

const WINDOW_BYTES = 96 << 20;
const SEGMENTS_AT_ONCE = 8;
const OTHER_TERMS = "The lane has another configuration, release or mask key than the process that asks it.";

export interface LaneSite {
  readonly storage: Storage;
  readonly changefeed: ChangefeedConfig;
  readonly rules: Rules;
  readonly sink: Sink;
}

export async function answerRequest(site: LaneSite, request: Uint8Array): Promise<Buffer> {
  const { terms, task }: Request = deserialize(request);
  if (terms !== termsOf(site.changefeed)) throw new Error(OTHER_TERMS);
  return serialize(await perform(site, task));
}

export function perform(site: LaneSite, task: Task): Promise<unknown> {
  return task.kind === "encode" ? encode(site, task) : publish(site, task);
}

async function encode(site: LaneSite, task: EncodeTask): Promise<EncodeAnswer> {
  const { storage, rules, sink } = site;
  const courses = task.courses.map((outline) => courseOf(outline, task, rules));
  const parts = new PartObjects(storage.objects, task.round.key, `lane-${storage.runtime.uniqueId()}`);
  const round = { nowMs: task.nowMs, addPart: parts.addPart.bind(parts) };
  const writer = await (sink.laneWork as LaneWork).beginShare(round, task.briefs);
  const changes = new Window(
    task.slices.reduce((sum, { count }) => sum + count, 0),
    new MemoryBudget(WINDOW_BYTES),
  );
  try {
    const load = async (slice: EncodeTask["slices"][number]) => ({
      ...slice,
      segment: await loadSegment(storage.objects, slice.info.key),
    });
    for await (const { shard, info, segment, from, count } of pMapIterable(task.slices, load, {
      concurrency: SEGMENTS_AT_ONCE,
    }))
      changes.add(shard, info, segment, from, from + count);
    const splits = splitRule(sink.splitPolicy, task.splitting);
    const drain = () => writer.drain().then(() => parts.drain());
    const notes = await play({ ...task.listing, courses }, { changes, rules, sink, splits, writer, drain });

    const places = new Map([...task.briefs.keys()].map((table, at) => [table, at]));
    const pieces = writer.finish().map((encoded) => ({ ...encoded, table: places.get(encoded.table) as number }));
    parts.storeParts();
    await parts.stored();
    await requireOpen(site, task.round, "enqueued", () => storage.objects.delete(parts.filled));
    return { notes, pieces, triedPaths: rules.triedPaths() };
  } finally {
    changes.close();
    await parts.ended();
  }
}

async function publish(site: LaneSite, { round, job }: PublishTask): Promise<unknown> {
  const { read } = await loadRound(site.storage, round.key);
  return (site.sink.laneWork as LaneWork).publishShare(job, {
    read,
    requireOpen: (takeBack) => requireOpen(site, round, "flushed", takeBack),
  });
}

function courseOf({ basis, way, treatments }: CourseOutline, { round, source }: EncodeTask, rules: Rules): Course {
  if (treatments !== treatmentsOf(rules, basis.table, round)) throw new Error(OTHER_TERMS);
  return {
    route: buildRoute(basis, rules.select(basis.table), rules, source),
    way: typeof way === "string" ? way : wayTo(way, basis.version),
  };
}

/** Asked after the last write. An erasure removes what is there once a round is flushed, and would miss what came later. */
async function requireOpen(
  site: LaneSite,
  round: RoundName,
  stage: "enqueued" | "flushed",
  takeBack: () => Promise<void>,
) {
  const state = (await loadState(site.storage, site.changefeed.id))?.body;
  if (!state || (state.incarnation === round.incarnation && state[stage] < round.number)) return;
  await takeBack();
  throw new Overtaken();
}
