/**
 * Where and when a streamed row was made, by each producer's rules. Each function must come to the same as the
 * `provenanceReader` in that producer's decode.ts, which lists its fields, or else find the record unusual.
 */
import { CANAL, DEBEZIUM, DMS, LAST_STEP, MAXWELL } from "../../lib/sources/decoding/recipe-words";
import { Entry, GTID, NEXT, POSITIONED, PREVIOUS, SENT_US, TABLE_STEP, TSO } from "./entry";
import {
  binlogPlaceIn,
  commitMsIn,
  gtidIn,
  hashOf,
  integerIn,
  isMissing,
  offsetFound,
  or,
  timeIn,
  tsoIn,
} from "./fields";
import { fieldOf, Recipe } from "./recipe";

const UNNUMBERED: f64 = -1;
const LOGICAL_BITS: u64 = 18;
const BINLOG_RANGE: f64 = 4294967296;

/** What ends the body of an entry with `TABLE_STEP` or `SENT_US`. */
export let number: f64 = 0;

export function describe(recipe: Recipe, entry: Entry): void {
  entry.high = entry.low = entry.step = 0;
  entry.transaction = NaN;
  entry.serverId = recipe.serverId;
  entry.traits = recipe.kind;
  if (recipe.style === MAXWELL) asMaxwell(recipe, entry);
  else if (recipe.style === CANAL) asCanal(recipe, entry);
  else if (recipe.style === DMS) asDms(recipe, entry);
  else if (recipe.style === DEBEZIUM) asDebezium(recipe, entry);
  else withTso(recipe, entry);
}

/** Its fields: ts, xid, gtid, position, xoffset. Its setting: whether the row ends its transaction. */
function asMaxwell(recipe: Recipe, entry: Entry): void {
  const step = or(integerIn(fieldOf(recipe, 4)), recipe.setting ? LAST_STEP : UNNUMBERED);
  const gtid = gtidIn(fieldOf(recipe, 2));
  entry.commitMs = commitMsIn(fieldOf(recipe, 0), 1000);
  entry.transaction = or(gtid, integerIn(fieldOf(recipe, 1)));
  if (isMissing(entry.transaction)) entry.transaction = hashOf(fieldOf(recipe, 2));
  const file = binlogPlaceIn(fieldOf(recipe, 3));
  if (isMissing(file)) return;
  place(entry, file, offsetFound, step);
  if (!isMissing(gtid)) entry.traits |= GTID;
  if (step > 0 && step < LAST_STEP) entry.traits |= PREVIOUS;
  if (step >= 0 && !recipe.setting) entry.traits |= NEXT;
}

/** Its fields: those of `withTso`, and gtid. */
function asCanal(recipe: Recipe, entry: Entry): void {
  withTso(recipe, entry);
  entry.transaction = hashOf(fieldOf(recipe, 3));
}

/** Its fields: the TSO, the step, and the time. */
function withTso(recipe: Recipe, entry: Entry): void {
  const tso = tsoIn(fieldOf(recipe, 0));
  const step = or(integerIn(fieldOf(recipe, 1)), UNNUMBERED);
  entry.commitMs = tso > 0 ? <f64>(tso >> LOGICAL_BITS) : commitMsIn(fieldOf(recipe, 2), 1);
  if (tso === 0) return;
  place(entry, entry.commitMs, <f64>(tso & ((1 << LOGICAL_BITS) - 1)), step);
  entry.traits |= TSO;
}

/** Its fields: transaction-id, transaction-record-id, commit-timestamp, and the two ids of the record before. */
function asDms(recipe: Recipe, entry: Entry): void {
  const transaction = integerIn(fieldOf(recipe, 0));
  const step = integerIn(fieldOf(recipe, 1));
  entry.transaction = transaction;
  entry.commitMs = timeIn(fieldOf(recipe, 2));
  if (isMissing(transaction) || isMissing(step)) return;
  const file = floor(transaction / BINLOG_RANGE);
  place(entry, file, transaction - file * BINLOG_RANGE, step);
  if (step > 1 && integerIn(fieldOf(recipe, 3)) === transaction && integerIn(fieldOf(recipe, 4)) === step - 1)
    entry.traits |= PREVIOUS;
}

/** Its fields: ts_ms, pos, gtid, the transaction's id, and those of `debeziumStep`. */
function asDebezium(recipe: Recipe, entry: Entry): void {
  const offset = integerIn(fieldOf(recipe, 1));
  const step = debeziumStep(recipe, entry);
  if (!isMissing(recipe.file) && !isMissing(offset)) place(entry, recipe.file, offset, step);
  entry.commitMs = commitMsIn(fieldOf(recipe, 0), 1);
  entry.transaction = gtidIn(fieldOf(recipe, 2));
  if (!isMissing(entry.transaction)) entry.traits |= GTID;
  else entry.transaction = or(hashOf(fieldOf(recipe, 2)), hashOf(fieldOf(recipe, 3)));
}

/** As in steps.ts. Its fields: total_order, data_collection_order, row, ts_us, ts_ms. Its setting: the half. */
function debeziumStep(recipe: Recipe, entry: Entry): f64 {
  const order = integerIn(fieldOf(recipe, 4));
  if (order > 0) {
    const ofTable = integerIn(fieldOf(recipe, 5));
    number = (ofTable > 0 ? ofTable : order) - 1;
    entry.traits |= order > 1 ? TABLE_STEP | PREVIOUS : TABLE_STEP;
    return order - 1;
  }
  number = or(integerIn(fieldOf(recipe, 7)), or(integerIn(fieldOf(recipe, 8)), 0) * 1000);
  entry.traits |= SENT_US;
  return or(integerIn(fieldOf(recipe, 6)) * 2 + recipe.setting, UNNUMBERED);
}

function place(entry: Entry, high: f64, low: f64, step: f64): void {
  entry.high = high;
  entry.low = low;
  entry.step = step;
  entry.traits |= POSITIONED;
}
