/**
 * Takes whole transactions from their bodies in the log to finished lines. It stops before one that needs a decision:
 * a cell without a shortcut, or an update that may have to be split or hidden.
 */
import { byteAt, readVarint, varintEnd } from "../bytes";
import { Course, DELETE, INSERT, Transaction, Turn, UPDATE } from "./course";
import { forgetLinesAfter, hasRoom, lineCount, linesEnd, noteLine } from "./lines";
import { NEW_CELLS, OLD_CELLS, TRANSACTIONS, TURNS } from "./memory";
import { areEqual, cellIn, project, split } from "./projection";
import { DECLINED } from "./rewrites";
import { writeLine } from "./template";

const ANY_KIND = -1;

/** Returns the number of the first transaction that it has not taken. */
export function takeTransactions(from: i32, to: i32, splitsUpdates: bool): i32 {
  forgetLinesAfter(0);
  for (let number = from; number < to; number++) {
    const firstLine = lineCount;
    const isTaken = transactionAt(number).reorders
      ? takeRows(number, DELETE, firstLine, splitsUpdates) &&
        takeRows(number, UPDATE, firstLine, splitsUpdates) &&
        takeRows(number, INSERT, firstLine, splitsUpdates)
      : takeRows(number, ANY_KIND, firstLine, splitsUpdates);
    if (isTaken) continue;
    forgetLinesAfter(firstLine);
    return number;
  }
  return to;
}

function transactionAt(number: i32): Transaction {
  return changetype<Transaction>(TRANSACTIONS + number * offsetof<Transaction>());
}

function takeRows(number: i32, kind: i32, firstLine: i32, splitsUpdates: bool): bool {
  const transaction = transactionAt(number);
  for (let index = number > 0 ? transactionAt(number - 1).end : 0; index < transaction.end; index++) {
    const turn = changetype<Turn>(TURNS + index * offsetof<Turn>());
    if (kind !== ANY_KIND && turn.kind !== kind) continue;
    if (!turn.course || !hasRoom(turn) || !projectImages(turn, splitsUpdates)) return false;
    const course = turn.course;
    const hasOldRow = turn.kind === UPDATE && byteAt(turn.body) !== 0;
    addConstants(course, NEW_CELLS);
    if (hasOldRow) addConstants(course, OLD_CELLS);
    const end = writeLine(course.template, turn.kind, hasOldRow, transaction, lineCount - firstLine, linesEnd());
    if (end === DECLINED) return false;
    noteLine(turn, number, end);
  }
  return true;
}

function addConstants(course: Course, cells: usize): void {
  const area = changetype<usize>(cellIn(cells, course.projection.count));
  split(course.constants, course.constantsEnd, course.constantCount, area);
}

/** Leaves the image that the line shows in `NEW_CELLS`. */
function projectImages(turn: Turn, splitsUpdates: bool): bool {
  const projection = turn.course.projection;
  const oldSize = readVarint(turn.body);
  const oldStart = varintEnd;
  const oldEnd = oldSize > 0 ? oldStart + oldSize - 1 : oldStart;
  const newSize = readVarint(oldEnd);
  if (newSize === 0) return oldSize > 0 && project(projection, oldStart, oldEnd, NEW_CELLS);
  if (!project(projection, varintEnd, varintEnd + newSize - 1, NEW_CELLS)) return false;
  if (oldSize === 0) return true;
  if (splitsUpdates || !turn.course.keepsUpdatesWhole) return false;
  return project(projection, oldStart, oldEnd, OLD_CELLS) && keepsKeys(turn.course) && showsChange(projection.count);
}

function keepsKeys(course: Course): bool {
  for (let at = course.uniqueCells; at < course.uniqueCellsEnd; at += sizeof<i32>())
    if (differs(load<i32>(at))) return false;
  return true;
}

function showsChange(count: i32): bool {
  for (let cell = 0; cell < count; cell++) if (differs(cell)) return true;
  return false;
}

function differs(cell: i32): bool {
  return !areEqual(cellIn(OLD_CELLS, cell), cellIn(NEW_CELLS, cell));
}
