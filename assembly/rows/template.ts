/** Fills in a line's template. It must write what the sink's own encoder would, or decline. */
import {
  BARE,
  BINARY,
  COMMIT_TS,
  COMMIT_TS_BYTES,
  FIXED_TEXT,
  FLOAT,
  MAX_LEADING_ZEROS,
  MAX_WHOLE_DIGITS,
  OLD_PACKED,
  OLD_ROW_LENGTH,
  PACKED,
  ROW_LENGTH,
  SEQ,
  SEQ_BYTES,
  TRAITS,
  UNTYPED,
} from "../../lib/codecs/field-styles";
import { LITERAL, NULL, PLAIN } from "../../lib/model/cell-tags";
import { byteAt, copy, digitsEnd, MINUS, QUOTE, writeByte, writeNumber, writeVarint, ZERO } from "../bytes";
import { Transaction } from "./course";
import { Field, writeText } from "./field";
import { writeJsonField } from "./json";
import { NEW_CELLS, OLD_CELLS } from "./memory";
import { Cell, cellIn, isNested, packCell, packedBytes } from "./projection";
import { DECLINED } from "./rewrites";

/** A `LineTemplate`, as lib/transform/deferred/kernel-courses.ts writes it. */
@unmanaged
export class Template {
  /** One for each kind of row, as are the closings. */
  openings: usize;
  closings: usize;
  delimiter: usize;
  nullMarker: usize;
  fields: usize;
  fieldsEnd: usize;
}

/** `kind` counts as in lib/log/entries.ts. Returns where the line ends. */
export function writeLine(
  template: Template,
  kind: i32,
  hasOldRow: bool,
  transaction: Transaction,
  seq: i32,
  to: usize,
): usize {
  const commitTs = transaction.commitTs;
  let at = writeText(textFor(kind, template.openings), to);
  for (let next = template.fields; next < template.fieldsEnd; next += offsetof<Field>()) {
    const field = changetype<Field>(next);
    const cell = cellIn(NEW_CELLS, field.cell);
    at = writeText(template.delimiter, at);
    if (field.style >= FIXED_TEXT) at = writeJsonField(field, hasOldRow, commitTs, to, at);
    else if (field.style >= COMMIT_TS_BYTES) at = writeBinaryField(template, field, hasOldRow, transaction, seq, at);
    else if (field.style === COMMIT_TS) at = writeNumber(commitTs, 1, at);
    else if (field.style === SEQ) at = writeNumber(seq, 1, at);
    else if (cell.tag === NULL) at = writeText(template.nullMarker, at);
    else at = writeValue(field.style, cell, at);
    if (at === DECLINED) return DECLINED;
  }
  return writeText(textFor(kind, template.closings), at);
}

function writeBinaryField(
  template: Template,
  field: Field,
  hasOldRow: bool,
  transaction: Transaction,
  seq: i32,
  to: usize,
): usize {
  switch (field.style) {
    case PACKED:
      return packCell(cellIn(NEW_CELLS, field.cell), to);
    case OLD_PACKED:
      return hasOldRow ? packCell(cellIn(OLD_CELLS, field.cell), to) : to;
    case ROW_LENGTH:
      return writeVarint(rowBytes(template, field, PACKED, NEW_CELLS) + 1, to);
    case OLD_ROW_LENGTH:
      return writeVarint(hasOldRow ? rowBytes(template, field, OLD_PACKED, OLD_CELLS) + 1 : 0, to);
    case TRAITS:
      return (transaction.traits & field.argument) !== 0 ? DECLINED : writeByte(transaction.traits, to);
    case SEQ_BYTES:
      return writeEightBytes(seq, to);
    default:
      return writeEightBytes(transaction.commitTs, to);
  }
}

function textFor(kind: i32, texts: usize): usize {
  return load<usize>(texts + kind * sizeof<usize>());
}

/** Of the fields in this style that follow `length`. */
function rowBytes(template: Template, length: Field, style: i32, cells: usize): u32 {
  let bytes: u32 = 0;
  for (let next = changetype<usize>(length) + offsetof<Field>(); next < template.fieldsEnd; next += offsetof<Field>()) {
    const field = changetype<Field>(next);
    if (field.style !== style) break;
    bytes += packedBytes(cellIn(cells, field.cell));
  }
  return bytes;
}

function writeEightBytes(value: u64, to: usize): usize {
  store<u64>(to, value);
  return to + sizeof<u64>();
}

function writeValue(style: i32, cell: Cell, to: usize): usize {
  if (style === BINARY || (style === FLOAT && needsExponent(cell))) return DECLINED;
  const isBare = style === BARE ? cell.tag === PLAIN : style === UNTYPED && cell.tag === LITERAL && !isNested(cell);
  if (isBare || style === FLOAT) return copy(cell.start, cell.end, to);
  const first = writeByte(QUOTE, to);
  return writeByte(QUOTE, cell.tag === PLAIN ? copy(cell.start, cell.end, first) : doubleQuotes(cell, first));
}

function doubleQuotes(cell: Cell, start: usize): usize {
  let to = start;
  for (let at = cell.start; at < cell.end; ) {
    const bytes = v128.load(at);
    const plain = min<usize>(ctz(i8x16.bitmask(i8x16.eq(bytes, i8x16.splat(<i8>QUOTE))) | 0x10000), cell.end - at);
    v128.store(to, bytes);
    to += plain;
    at += plain;
    if (plain === 16 || at === cell.end) continue;
    to = writeByte(QUOTE, writeByte(QUOTE, to));
    at++;
  }
  return to;
}

function needsExponent(cell: Cell): bool {
  const first = byteAt(cell.start) === MINUS ? cell.start + 1 : cell.start;
  if (byteAt(first) !== ZERO) return <i32>(min(digitsEnd(first), cell.end) - first) > MAX_WHOLE_DIGITS;
  let at = first + 2;
  while (at < cell.end && byteAt(at) === ZERO) at++;
  return <i32>(at - first - 2) > MAX_LEADING_ZEROS;
}
