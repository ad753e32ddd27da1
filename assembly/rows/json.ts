/** The fields of a JSON message. It must write what lib/codecs/canal-json/rows.ts would, or decline. */
import {
  AT_MOST,
  COMMIT_MS,
  JSON_CELL,
  OFFSET,
  OLD_CELL,
  OLD_END,
  SO_FAR_AT_MOST,
} from "../../lib/codecs/field-styles";
import { NULL, PLAIN } from "../../lib/model/cell-tags";
import {
  agreement,
  BACKSLASH,
  byteAt,
  copy,
  LINE_FEED,
  LOGICAL_BITS,
  NULL_WORD,
  QUOTE,
  RETURN,
  SPACE,
  specialsIn,
  writeByte,
  writeNumber,
} from "../bytes";
import { Field, textEnd, textStart, writeText } from "./field";
import { NEW_CELLS, OLD_CELLS } from "./memory";
import { Cell, cellIn } from "./projection";
import { DECLINED } from "./rewrites";

const TAB: u32 = 0x09;
const LETTER_N: u32 = 0x6e;
const LETTER_R: u32 = 0x72;
const LETTER_T: u32 = 0x74;

/** `line` is where the message starts. */
export function writeJsonField(field: Field, hasOldRow: bool, commitTs: u64, line: usize, to: usize): usize {
  switch (field.style) {
    case JSON_CELL:
      return writeCell(cellIn(NEW_CELLS, field.cell), writeText(field.argument, to));
    case OLD_CELL:
      return hasOldRow ? writeCell(cellIn(OLD_CELLS, field.cell), writeText(field.argument, to)) : to;
    case OLD_END:
      return hasOldRow ? writeText(field.argument, to) : writeNull(to);
    case COMMIT_MS:
      return writeNumber(commitTs >> LOGICAL_BITS, 1, to);
    case AT_MOST:
      return exceeds(cellIn(NEW_CELLS, field.cell), field.argument) ? DECLINED : to;
    case SO_FAR_AT_MOST:
      return to - line > field.argument ? DECLINED : to;
    case OFFSET:
      store<u32>(line + field.argument, to - line);
      return to;
    default:
      return writeText(field.argument, to);
  }
}

function writeNull(to: usize): usize {
  store<u32>(to, NULL_WORD);
  return to + sizeof<u32>();
}

function writeCell(cell: Cell, to: usize): usize {
  if (cell.tag === NULL) return writeNull(to);
  const first = writeByte(QUOTE, to);
  const end = cell.tag === PLAIN ? copy(cell.start, cell.end, first) : writeEscaped(cell, first);
  return end === DECLINED ? DECLINED : writeByte(QUOTE, end);
}

/** Only common escapes of two bytes, since a line has room for no more. */
function writeEscaped(cell: Cell, start: usize): usize {
  let to = start;
  for (let at = cell.start; at < cell.end; ) {
    const bytes = v128.load(at);
    const plain = min<usize>(ctz(specialsIn(bytes) | 0x10000), cell.end - at);
    v128.store(to, bytes);
    to += plain;
    at += plain;
    if (plain === 16 || at === cell.end) continue;
    const letter = escapeLetter(byteAt(at++));
    if (letter < SPACE) return DECLINED;
    to = writeByte(letter, writeByte(BACKSLASH, to));
  }
  return to;
}

function escapeLetter(byte: u32): u32 {
  if (byte === LINE_FEED) return LETTER_N;
  if (byte === RETURN) return LETTER_R;
  return byte === TAB ? LETTER_T : byte;
}

/** By length, and then by digits. */
function exceeds(cell: Cell, limit: usize): bool {
  const length = textEnd(limit) - textStart(limit);
  if (cell.end - cell.start !== length) return cell.end - cell.start > length;
  const alike = agreement(cell.start, textStart(limit), length);
  return alike < length && byteAt(cell.start + alike) > byteAt(textStart(limit) + alike);
}
