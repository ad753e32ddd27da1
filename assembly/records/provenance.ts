/**
 * Where and when a streamed row was made, by each producer's rules. Each function must come to the same as the
 * `provenanceReader` in that producer's decode.ts, or else find the record unusual.
 */
import { CANAL, DEBEZIUM, DMS, LAST_STEP, MAXWELL } from "../../lib/sources/decoding/recipe-words";
import { LOGICAL_BITS } from "../bytes";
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
import { Recipe } from "./recipe";

const UNNUMBERED: f64 = -1;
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

function asMaxwell(recipe: Recipe, entry: Entry): void {
  const step = or(integerIn(recipe.step), recipe.commits ? LAST_STEP : UNNUMBERED);
  const gtid = gtidIn(recipe.gtid);
  entry.commitMs = commitMsIn(recipe.time, 1000);
  entry.transaction = or(gtid, integerIn(recipe.transaction));
  if (isMissing(entry.transaction)) entry.transaction = hashOf(recipe.gtid);
  const file = binlogPlaceIn(recipe.place);
  if (isMissing(file)) return;
  setPosition(entry, file, offsetFound, step);
  if (!isMissing(gtid)) entry.traits |= GTID;
  if (step > 0 && step < LAST_STEP) entry.traits |= PREVIOUS;
  if (step >= 0 && !recipe.commits) entry.traits |= NEXT;
}

function asCanal(recipe: Recipe, entry: Entry): void {
  withTso(recipe, entry);
  entry.transaction = hashOf(recipe.gtid);
}

function withTso(recipe: Recipe, entry: Entry): void {
  const tso = tsoIn(recipe.place);
  const step = or(integerIn(recipe.step), UNNUMBERED);
  entry.commitMs = tso > 0 ? <f64>(tso >> LOGICAL_BITS) : commitMsIn(recipe.time, 1);
  if (tso === 0) return;
  setPosition(entry, entry.commitMs, <f64>(tso & ((1 << LOGICAL_BITS) - 1)), step);
  entry.traits |= TSO;
}

function asDms(recipe: Recipe, entry: Entry): void {
  const transaction = integerIn(recipe.transaction);
  const step = integerIn(recipe.step);
  entry.transaction = transaction;
  entry.commitMs = timeIn(recipe.time);
  if (isMissing(transaction) || isMissing(step)) return;
  const file = floor(transaction / BINLOG_RANGE);
  setPosition(entry, file, transaction - file * BINLOG_RANGE, step);
  if (step > 1 && integerIn(recipe.previousTransaction) === transaction && integerIn(recipe.previousStep) === step - 1)
    entry.traits |= PREVIOUS;
}

function asDebezium(recipe: Recipe, entry: Entry): void {
  const offset = integerIn(recipe.place);
  const step = debeziumStep(recipe, entry);
  if (!isMissing(recipe.file) && !isMissing(offset)) setPosition(entry, recipe.file, offset, step);
  entry.commitMs = commitMsIn(recipe.time, 1);
  entry.transaction = gtidIn(recipe.gtid);
  if (!isMissing(entry.transaction)) entry.traits |= GTID;
  else entry.transaction = or(hashOf(recipe.gtid), hashOf(recipe.transaction));
}

/** As in steps.ts. */
function debeziumStep(recipe: Recipe, entry: Entry): f64 {
  const order = integerIn(recipe.order);
  if (order > 0) {
    const ofTable = integerIn(recipe.tableOrder);
    number = (ofTable > 0 ? ofTable : order) - 1;
    entry.traits |= order > 1 ? TABLE_STEP | PREVIOUS : TABLE_STEP;
    return order - 1;
  }
  number = or(integerIn(recipe.sentUs), or(integerIn(recipe.sentMs), 0) * 1000);
  entry.traits |= SENT_US;
  return or(integerIn(recipe.step) * 2 + recipe.half, UNNUMBERED);
}

function setPosition(entry: Entry, high: f64, low: f64, step: f64): void {
  entry.high = high;
  entry.low = low;
  entry.step = step;
  entry.traits |= POSITIONED;
}
