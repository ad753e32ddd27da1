/** What keeps a table's rows from being compared, or a difference in them from being taken for real. */
import { columnFinder } from "../../schema/table.ts";
import type { Trail } from "./history.ts";
import type { ComparedColumn, SinkKind } from "./projection.ts";
import type { SinkView } from "./sides.ts";

export interface Doubt {
  readonly reason: string;
  /** Given where the first look is void: whether a new one is now worth taking. */
  readonly isOver?: boolean;
}

export interface Circumstances {
  readonly kind: SinkKind;
  /** The sink at the first look, and at the latest. */
  readonly first: SinkView;
  readonly last: SinkView;
  readonly trail: Trail;
  /** The trail goes back to the sink's time. */
  readonly isTracked: boolean;
}

export function doubtOf({ kind, first, last, trail, isTracked }: Circumstances): Doubt | undefined {
  const { statement } = trail;
  const hasMoved = last.reachedMs > first.reachedMs;
  if (first.isLoading || last.isLoading) return { reason: "its load is under way", isOver: !last.isLoading };
  if (last.doubt) return { reason: last.doubt };
  if (first.doubt) return { reason: first.doubt, isOver: true };
  if (statement && (statement.isAfterGoal || statement.ms > first.reachedMs)) {
    const isOver = last.reachedMs >= statement.ms || (hasMoved && last.reachedMs >= statement.secondMs);
    return { reason: `the ${kind} has yet to get a statement that names the table`, isOver };
  }
  if (!isTracked && (hasMoved || trail.isWrittenAfterGoal))
    return { reason: `the ${kind} is at no time that the source's binlog covers`, isOver: hasMoved };
  if (trail.opaqueMs > last.reachedMs)
    return { reason: `the table has changed since the ${kind}'s time, and the binlog cannot be read for which rows` };
  return undefined;
}

export function structureProblem(
  source: readonly ComparedColumn[] | undefined,
  sink: readonly ComparedColumn[],
  kind: SinkKind,
) {
  if (!source) return `it is in the ${kind} only`;
  const only = (one: readonly ComparedColumn[], other: readonly ComparedColumn[], side: string) => {
    const find = columnFinder(other);
    return one.filter(({ name }) => !find(name)).map(({ name }) => `column ${name} is in the ${side} only`);
  };
  return [...only(source, sink, "source"), ...only(sink, source, kind)].join(", ") || undefined;
}

export function typeProblem(narrowed: ReadonlySet<string>, kind: SinkKind): string | undefined {
  const problems = [...narrowed].map((name) => `column ${name} has another type in the ${kind}, and other values`);
  return problems.sort().join(", ") || undefined;
}
