/** Fills in a line's template. It must write what lib/codecs/csv/encoder.ts would, or decline. */
import {
  BARE,
  BINARY,
  COMMIT_TS,
  FLOAT,
  MAX_LEADING_ZEROS,
  MAX_WHOLE_DIGITS,
  SEQ,
  UNTYPED,
} from "../../lib/codecs/csv/styles";
import { LITERAL, NULL, PLAIN } from "../../lib/model/cell-tags";
import { byteAt, copy, digitsEnd, MINUS, QUOTE, writeByte, writeNumber, ZERO } from "../bytes";
import { Cell, cellIn, isNested } from "./projection";
import { DECLINED } from "./rewrites";

/** A `LineTemplate`, as lib/transform/deferred/kernel-courses.ts writes it. Each text is its length and then its bytes. */
@unmanaged
export class Template {
  insert: usize;
  update: usize;
  delete: usize;
  delimiter: usize;
  nullMarker: usize;
  terminator: usize;
  fields: usize;
  fieldsEnd: usize;
}

@unmanaged
class Field {
  style: i32;
  cell: i32;
}

/** `kind` counts as in lib/log/entries.ts. Returns where the line ends. */
export function writeLine(template: Template, kind: i32, cells: usize, commitTs: u64, seq: i32, to: usize): usize {
  let at = writeText(load<usize>(changetype<usize>(template) + kind * sizeof<usize>()), to);
  for (let next = template.fields; next < template.fieldsEnd; next += offsetof<Field>()) {
    const field = changetype<Field>(next);
    const cell = cellIn(cells, field.cell);
    at = writeText(template.delimiter, at);
    if (field.style === COMMIT_TS) at = writeNumber(commitTs, 1, at);
    else if (field.style === SEQ) at = writeNumber(seq, 1, at);
    else if (cell.tag === NULL) at = writeText(template.nullMarker, at);
    else at = writeValue(field.style, cell, at);
    if (at === DECLINED) return DECLINED;
  }
  return writeText(template.terminator, at);
}

function writeText(text: usize, to: usize): usize {
  return copy(text + sizeof<usize>(), text + sizeof<usize>() + load<usize>(text), to);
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
