/** `tailrace erase`: shows what a condition reaches, records the request, and carries it out where it can. */
import { refuse } from "../config/refuse.ts";
import { sourcesOf } from "../config/sources.ts";
import { suggestion } from "../config/suggest.ts";
import { waitingSinceMs } from "../delivery/lag.ts";
import { type ChangefeedState, loadState } from "../delivery/state.ts";
import { storageOf } from "../log/log.ts";
import type { Value } from "../model/row.ts";
import { columnsIn, parseCondition } from "../ops/erase/condition.ts";
import { mayHold, takePart } from "../ops/erase/follow.ts";
import { type Preview, preview, requireColumns } from "../ops/erase/preview.ts";
import {
  addRequest,
  dropRequest,
  findRequest,
  pendingRequests,
  type RequestItem,
  sourceOf,
  subjectOf,
} from "../ops/erase/requests.ts";
import { loadSettings } from "../ops/erase/settings.ts";
import { type Feed, siteOf } from "../ops/erase/site.ts";
import { compileRules } from "../rules/compile.ts";
import type { Node } from "../rules/expression/parse.ts";
import { columnFinder, isSameName } from "../schema/table.ts";
import type { Deployment } from "./deployment.ts";
import { describeOutcome } from "./erasures.ts";
import { print, say, sinkEnvironment } from "./runtime.ts";
import { knownTables, nameOf, type SourceTable, sourcesWithRows, tableNamed, tablesMeant } from "./table-names.ts";
import { counted, textTable } from "./tables.ts";

const SHOWN_ROWS = 20;
const NEVER_REACHED =
  "Out of its reach: the source and its binlog, the producer's stream or files, earlier versions in a versioned bucket, " +
  "backups, and whatever has been copied from the sink.";

interface Flags {
  readonly where?: string;
  readonly yes?: boolean;
  readonly state?: string;
  readonly sourceName?: string;
}

/** Every source is searched, since one that has dropped the table may still have its rows in the log and the lake. */
export async function erase(deployment: Deployment, name: string, flags: Flags): Promise<void> {
  const where = flags.where as string;
  const condition = parseCondition(where);
  const known = await knownTables(deployment);
  const all = await sourcesWithRows(deployment, known);
  const { tables, passedOver } = await tablesMeant(deployment, tableNamed(name, known, all, flags.sourceName), known);
  if (passedOver.length > 0)
    say(
      `Warning: this is for the source's ${name}, and not for what is routed to that name: ${passedOver.map(nameOf).join(", ")}.`,
    );
  const columns = known
    .filter((one) => tables.some(({ source, table }) => one.source === source && isSameName(one.table, table)))
    .flatMap(({ columns = [] }) => columns);
  const isSpeltRight = columns.length > 0 && condition.flatMap(columnsIn).every(columnFinder(columns));

  if (!flags.yes || !isSpeltRight) {
    const previews = await previewsOf(deployment, tables, condition);
    const whose = flags.sourceName ? ` of source ${flags.sourceName}` : "";
    if (previews.size === 0)
      refuse(`No changefeed has had a table ${name}${whose}.${suggestion(name, known.map(nameOf))}`);
    requireColumns([...previews.values()], name);
    if (!flags.yes) return show(previews, previews.size > 1 || all.length > 1);
  }
  const requests: RequestItem[] = [];
  for (const { source, table } of tables)
    requests.push(await addRequest(storageOf(deployment.storage, source), table, where));
  if (!flags.state || !(await carryOut(deployment, requests)))
    say(`The request is recorded, and \`tailrace status\` shows how far it has come. ${await deployment.wake()}`);
  say(NEVER_REACHED);
}

/** By a heading for each. */
async function previewsOf(deployment: Deployment, tables: readonly SourceTable[], condition: readonly Node[]) {
  const previews = new Map<string, Preview>();
  for (const id of deployment.changefeeds) {
    const opened = await openFeed(deployment, id);
    if (typeof opened === "string") refuse(`${id}: ${opened}`);
    for (const { source, table } of tables) {
      const site = siteOf(opened.feed, source);
      if (!site && (await mayHold(opened.feed, source))) refuse(`${id}: Run source ${source} to its end once.`);
      const found = site && (await preview(site, opened.state, { table, condition, salt: "" }));
      if (found) previews.set(`${nameOf({ source, table })} in ${id}`, found);
    }
  }
  return previews;
}

/** For a state folder, whose one changefeed is not running. False if some of it must be left to the next run. */
async function carryOut(deployment: Deployment, requests: readonly RequestItem[]): Promise<boolean> {
  const { storage, changefeeds } = deployment;
  const [id = ""] = changefeeds;
  const opened = await openFeed(deployment, id);
  if (typeof opened === "string") say(opened);
  if (typeof opened === "string") return false;
  const { feed, state } = opened;
  // Asked first, since an erasure replaces the round that `state` names.
  const behind = new Set<string>();
  for (const source of sourcesOf(state))
    if ((await waitingSinceMs(storageOf(storage, source), state)) < Infinity) behind.add(source);
  for (const pending of await pendingRequests(storage)) {
    const source = sourceOf(pending.body);
    if (behind.has(source)) continue;
    const [deliveredMs, watchMs] = [storage.runtime.nowMs(), sourcesOf(state).includes(source) ? Infinity : 0];
    await takePart(feed, pending, { changefeeds, deliveredMs, watchMs, hasTime: () => true });
  }

  let [isDone, isWatching] = [true, false];
  for (const request of requests) {
    const progress = (await findRequest(storage, request))?.body.changefeeds[id];
    if (!progress || progress.stage === "removing") {
      if (requests.length > 1) say(`The erasure from ${subjectOf(request.body)} waits for the next run of its source.`);
      isDone = false;
      continue;
    }
    for (const line of describeOutcome(`From ${subjectOf(request.body)}, erased`, progress.outcome)) say(line);
    if (progress.outcome.isRefused || progress.outcome.isIncomplete) process.exitCode = 1;
    isWatching ||= progress.stage === "watching";
  }
  if (isWatching) say("The next `tailrace run` also erases the changes to those rows that it brings.");
  return isDone;
}

export async function cancel(deployment: Deployment, name: string, { sourceName }: Flags): Promise<void> {
  const { storage } = deployment;
  const pending = await pendingRequests(storage);
  const known = pending.map(({ body }) => ({ source: sourceOf(body), table: body.table }));
  const all = [...deployment.sources.map(({ name }) => name), ...known.map(({ source }) => source)];
  const { table, sources } = tableNamed(name, known, [...new Set(all)], sourceName);
  const own = pending.filter(({ body }) => sources.includes(sourceOf(body)) && isSameName(body.table, table));
  for (const request of own) await dropRequest(storage, request);
  say(`${counted(own.length, "request")} withdrawn. What has been removed already stays so.`);
}

const textOf = (value: Value) => (value === null ? "NULL" : (value ?? "?"));

function show(previews: ReadonlyMap<string, Preview>, hasHeadings: boolean): void {
  for (const [heading, { outcome, columns, rows, doubtful }] of previews) {
    const shown = rows.slice(0, SHOWN_ROWS).map(({ values, isLive }) => [...values.map(textOf), isLive ? "no" : "yes"]);
    if (hasHeadings) print(`${heading}:`);
    if (rows.length > 0) print(textTable([...columns, "deleted at the source"], shown));
    if (rows.length > SHOWN_ROWS) print(`and ${counted(rows.length - SHOWN_ROWS, "more row")}`);
    for (const line of describeOutcome("Would erase", outcome)) print(line);
    if (doubtful.length > 0)
      print(
        `These would stay:\n${textTable(
          columns,
          doubtful.map((row) => row.map(textOf)),
        )}`,
      );
  }
  say(NEVER_REACHED);
  say("Nothing has been removed. Add --yes to erase; that cannot be undone.");
}

/** Or else why this process cannot work on it. */
async function openFeed({ storage }: Deployment, id: string): Promise<{ feed: Feed; state: ChangefeedState } | string> {
  const [state, settings] = [(await loadState(storage, id))?.body, await loadSettings(storage, id)];
  if (!state || !settings) return "Its sink is not known until it has run to the end once.";
  const environment = sinkEnvironment(id, storage.runtime, { durable: true });
  try {
    const rules = await compileRules(settings.rules, { ...environment, log: { info() {}, warn() {} } });
    return { state, feed: { ...environment, storage, settings, rules } };
  } catch (error) {
    return `Its masks need their keys. ${(error as Error).message}`;
  }
}
