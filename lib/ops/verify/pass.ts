/** Checks a set of tables against one goal: the place in the binlog at which the pass began. */
import type { TableName } from "../../schema/table.ts";
import { isNoSuchTable, SqlError } from "../../stores/mysql/session.ts";
import { rankOf } from "./binlog.ts";
import { History } from "./history.ts";
import { Inquiry } from "./inquiry.ts";
import type { Patience } from "./patience.ts";
import type { Pair } from "./routes.ts";
import type { Comparison, Setting } from "./setting.ts";
import { cascadeParents } from "./source.ts";

/** An unknown column, a lock that an ALTER holds, a changed definition, and keys whose collation has changed. */
const ALTERED = [1054, 1205, 1412, 1267];

export interface Outcome {
  readonly name: TableName;
  readonly isInSource: boolean;
  /** Left out where the table is gone. */
  readonly comparison: Comparison | undefined;
}

/** Returns the tables that need another pass, such as those that were altered during this one. */
export async function* pass(
  names: readonly Pair[],
  setting: Setting,
  patience: Patience,
): AsyncGenerator<Outcome, Pair[]> {
  const { source, binlog, sink } = setting;
  const again: Pair[] = [];
  let open: Inquiry[] = [];

  async function* sort(inquiry: Inquiry, isLast = false): AsyncGenerator<Outcome> {
    if (inquiry.isOpen && !isLast) return void open.push(inquiry);
    if (inquiry.isVoid && !patience.isSpent) again.push(inquiry.name);
    else yield { name: inquiry.name, isInSource: inquiry.isInSource, comparison: await inquiry.conclude() };
    await inquiry.close();
  }

  const start = await binlog?.end();
  const goal = start ? rankOf(start) : 0n;
  for (const name of names) {
    const inquiry = new Inquiry(name, setting);
    await unlessAltered(inquiry, () => inquiry.begin());
    yield* sort(inquiry);
  }
  if (open.length === 0) return again;

  const sinceMs = open.reduce((ms, inquiry) => Math.min(ms, inquiry.sinceMs), Number.POSITIVE_INFINITY);
  const earlier = await binlog?.startFor(sinceMs);
  const from = earlier && rankOf(earlier) < goal ? earlier : start;
  const history = binlog && from && new History(binlog, setting.rules, from, goal, sinceMs);
  const parentsOf = await cascadeParents(source.session);

  for (let [looked, isLast] = [new Set(open), false]; ; ) {
    const all = open;
    await history?.catchUp(all.map((inquiry) => inquiry.watch(parentsOf(inquiry.name))));
    open = [];
    for (const inquiry of all) {
      if (looked.has(inquiry) && !inquiry.isVoid) await inquiry.judge(goal, !binlog || earlier !== undefined);
      yield* sort(inquiry, isLast);
    }
    if (open.length === 0) return again;

    const due = await patience.waitFor(open);
    [looked, isLast] = [new Set(due ?? open), !due];
    await sink.tables();
    for (const inquiry of looked) await unlessAltered(inquiry, () => inquiry.lookAgain(isLast));
  }
}

async function unlessAltered(inquiry: Inquiry, look: () => Promise<void>): Promise<void> {
  await look().catch((error) => {
    if (!isNoSuchTable(error) && !(error instanceof SqlError && ALTERED.includes(error.errno))) throw error;
    inquiry.isVoid = true;
  });
}
