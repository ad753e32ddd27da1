/** The DDL of a sequenced log: descriptions of what the server has, and the statements that it has run. */
import { Stop } from "../../base/errors.ts";
import type { LoggedChange } from "../../log/logged-change.ts";
import { DdlType, type TableDdl } from "../../schema/events.ts";
import { haveSameStructure } from "../../schema/same-structure.ts";
import type { Table, TableName } from "../../schema/table.ts";
import { applyDdl, type Outcome } from "../ddl/apply.ts";
import { dropOf } from "../ddl/events.ts";
import { isHelperTable } from "../ddl/shadow-tables.ts";
import type { FollowedTables } from "./followed-tables.ts";
import type { SequencedParts } from "./parts.ts";

const UNLOADED = "It has not been loaded since the changefeed began to follow it.";

interface Step {
  readonly parts: SequencedParts;
  readonly followed: FollowedTables;
  /** Before `start-ts`, the sink is taken to have had everything. */
  readonly isDue: boolean;
  emit(event: TableDdl): Promise<void>;
}

export async function followDefinition(parts: SequencedParts, followed: FollowedTables, change: LoggedChange) {
  const { tables, rules, clock, output, log, sink } = parts;
  const { catalog } = tables;
  const isDue = !clock.precedesStart(change);
  const step: Step = {
    parts,
    followed,
    isDue,
    async emit(ddl) {
      if (!isDue) return;
      const event = { ...ddl, commitTs: clock.assign(change) };
      tables.follow(event, change.arrivalMs);
      await output.ddl(event);
    },
  };
  if (isDue) parts.router?.catchUp();
  const ddl = change.ddl();
  const named = { database: ddl.database, name: ddl.table };
  const [before, isNewDatabase] = [catalog.entry(named)?.table, !catalog.database(ddl.database)];
  const isBehind = (table: TableName) => !followed.isFollowed(table);
  const { leftOut } = tables;
  const outcomes = await applyDdl(ddl, { catalog, rules, log, runsDdl: sink.runsDdl, isBehind, leftOut });
  followed.forgetAnswers();

  if (!ddl.snapshot) for (const outcome of outcomes) await statement(step, outcome);
  else if (named.name !== "") await description(step, named, before, outcomes);
  else if (isNewDatabase) for (const outcome of outcomes) if ("sql" in outcome) await step.emit(outcome);
  if (isDue)
    await parts.replay.statement(
      change,
      outcomes.filter((one) => "sql" in one && followed.isFollowed(one.subject)),
    );
  // Capture names a table that it has found gone, and an event filter may have left its DROP out.
  if (named.name !== "" && !catalog.entry(named)) followed.remove(named);
}

/** A sink that has the table in another form gets it anew. */
async function description(
  { parts, followed, isDue, emit }: Step,
  table: TableName,
  before: Table | undefined,
  outcomes: Outcome[],
) {
  const { tables, rules } = parts;
  const after = tables.catalog.entry(table)?.table;
  if (!after || !rules.includes(table) || isHelperTable(tables.catalog, table)) return;
  const state = followed.stateOf(table);
  const isUnchanged =
    state && before && haveSameStructure(before, after) && (!state.lapsed || wasPublished(parts, before));
  if (isUnchanged && !state.lapsed) return;

  if (!isUnchanged) {
    const creation = outcomes.find((outcome) => "sql" in outcome);
    if (state && creation) await emit(dropOf(table));
    if (creation) await emit(creation);
  }
  followed.update(table, { lapsed: false, load: undefined });
  if (isDue) followed.mark(table, "gap", UNLOADED);
}

function wasPublished({ tables, rules }: SequencedParts, table: Table): boolean {
  try {
    return tables.isPublishedAs(rules.select(table).table);
  } catch (error) {
    if (error instanceof Stop) return false;
    throw error;
  }
}

async function statement({ parts, followed, isDue, emit }: Step, outcome: Outcome): Promise<void> {
  if ("cause" in outcome) {
    if (isDue) followed.mark(outcome.table, outcome.cause, outcome.reason);
    return;
  }
  const { type, subject, renamedFrom } = outcome;
  if (type === DdlType.dropDatabase || (type === DdlType.dropTable && followed.stateOf(subject))) {
    await emit(outcome);
    followed.remove(subject);
  } else if (subject.name === "") {
    await emit(outcome);
  } else if (type === DdlType.createTable && !followed.stateOf(subject)) {
    // One that is renamed into the filter with its rows, or is LIKE a table not yet described, waits for its description.
    if (!outcome.after || !parts.tables.catalog.emptyTables.get(subject)) return;
    await emit(outcome);
    followed.update(subject, {});
  } else if (followed.isFollowed(renamedFrom ?? subject)) {
    // The sink can still have a table that was dropped while it had lapsed.
    if (renamedFrom && followed.stateOf(subject)) await emit(dropOf(subject));
    await emit(outcome);
    if (renamedFrom) followed.rename(renamedFrom, subject);
    else if (type === DdlType.truncateTable) followed.update(subject, { load: undefined });
  }
}
