/** SQL for rows, written straight from their cells. A value is bare only if it is a number; all else is quoted or in hex. */
import { ByteWriter } from "../../base/bytes.ts";
import { escapeTable } from "../../codecs/csv/strings.ts";
import { writeEscaped } from "../../codecs/json.ts";
import { ABSENT, Cells, LITERAL, NULL, PLAIN, type Row } from "../../model/row.ts";
import { keyIn } from "./row-key.ts";
import { LENIENT_MODE, STRICT_MODE } from "./session.ts";
import type { Target, TargetColumn } from "./target.ts";

/** Well within any server's max_allowed_packet. */
export const PACKET_BYTES = 1 << 20;
/** A packet ends with the statement that passes this. */
const SEALED_BYTES = PACKET_BYTES / 4;
/** A server takes longer statements more slowly. */
const INSERT_BYTES = 48 << 10;
/** Each row of a combined UPDATE goes through all of its CASEs. */
const ROWS_PER_UPDATE = 48;
const ROWS_PER_DELETE = 1000;
const ESCAPES = escapeTable({ '"': '\\"', "\\": "\\\\", "\0": "\\0" });
const TEXTUAL = /char$|text$/;
const [QUOTE, OPEN, CLOSE, COMMA, MINUS, POINT] = [0x22, 0x28, 0x29, 0x2c, 0x2d, 0x2e];
const LARGEST_FLOAT_DIGITS = 39;
const isLargestFloat = (text: unknown) => Math.abs(Math.fround(Number(text))) === (2 - 2 ** -23) * 2 ** 127;
const cells = new Cells();
const chunkCells = Array.from({ length: ROWS_PER_UPDATE }, () => new Cells());

/** One or more statements. */
export interface Packet {
  readonly sql: string;
  /** How many rows some of them must find, by their place in it. */
  readonly needs: readonly (readonly [statement: number, rows: number])[];
}

export class Statements {
  /** Those that are finished. */
  readonly packets: Packet[] = [];
  private readonly out = new ByteWriter(1 << 16);
  private start = 0;
  private lenient = false;
  private count = 0;
  private needs: Packet["needs"][number][] = [];

  /** Ends one statement, which must find `neededRows`. */
  raw(sql: string, neededRows = 0): void {
    this.out.text(sql);
    this.end(neededRows);
  }

  insert(verb: "INSERT" | "REPLACE", { name, columns, isLenient }: Target, rows: Iterable<Row>): void {
    const { out } = this;
    const opening = `${verb} INTO ${name} (${columns.map((column) => column.name)}) VALUES `;
    for (const row of rows) {
      if (out.length === this.start) out.text(opening);
      else out.byte(COMMA);
      out.byte(OPEN);
      this.lenient ||= isLenient;
      cells.load(row);
      for (const column of columns) {
        this.value(column, cells);
        out.byte(COMMA);
      }
      out.bytes[out.length - 1] = CLOSE;
      if (out.length - this.start >= INSERT_BYTES) this.end();
    }
    this.end();
  }

  deleteByKey({ name, key }: Target, rows: Iterable<Row>): void {
    const { out } = this;
    const [single] = key.length === 1 ? key : [];
    let count = 0;
    for (const row of rows) {
      cells.load(row);
      if (count++ === 0) out.text(`DELETE FROM ${name} WHERE ${single ? `${single.name} IN ` : ""}(`);
      else out.text(single ? "," : " OR ");
      if (single) this.operand(single, cells);
      else this.matchKey(key, cells);
      if (count < ROWS_PER_DELETE && out.length < PACKET_BYTES) continue;
      this.raw(")");
      count = 0;
    }
    if (count > 0) this.raw(")");
  }

  /** For whole rows that change no unique key, and so cannot depend on each other. */
  updateByKey({ name, key, columns, isLenient }: Target, rows: readonly Row[]): void {
    const { out } = this;
    const [single] = key.length === 1 ? key : [];
    const others = columns.filter((column) => !key.includes(column));
    for (let from = 0; from < rows.length && others.length > 0; ) {
      const chunk: Cells[] = [];
      for (let bytes = 0; from < rows.length && chunk.length < ROWS_PER_UPDATE && bytes < PACKET_BYTES; from++) {
        const row = rows[from] as Row;
        chunk.push((chunkCells[chunk.length] as Cells).load(row));
        bytes += row.end - row.start;
      }
      const keys = chunk.map((row) => this.taken(() => (single ? this.operand(single, row) : this.matchKey(key, row))));
      this.lenient ||= isLenient;
      out.text(`UPDATE ${name} SET `);
      for (const [place, column] of others.entries()) {
        out.text(`${place > 0 ? "," : ""}${column.name}=CASE ${single?.name ?? ""}`);
        for (const [at, row] of chunk.entries()) {
          out.text(` WHEN ${keys[at]} THEN `);
          this.value(column, row);
        }
        out.text(" END");
      }
      for (const column of key) if (column.onUpdateNow) this.keep(column);
      this.raw(single ? ` WHERE ${single.name} IN (${keys})` : ` WHERE ${keys.join(" OR ")}`, chunk.length);
    }
  }

  updateOne(target: Target, before: Row, after: Row, mustFind = false): void {
    cells.load(after);
    const sent = target.columns.filter(({ cell }) => cells.tag(cell) !== ABSENT);
    if (sent.length === 0) return;
    this.lenient ||= target.isLenient;
    for (const [place, column] of sent.entries()) {
      this.out.text(`${place === 0 ? `UPDATE ${target.name} SET ` : ","}${column.name}=`);
      this.value(column, cells);
    }
    for (const column of target.columns) if (column.onUpdateNow && cells.tag(column.cell) === ABSENT) this.keep(column);
    this.whereOne(target, before, mustFind);
  }

  deleteOne(target: Target, before: Row, mustFind = false): void {
    this.out.text(`DELETE FROM ${target.name}`);
    this.whereOne(target, before, mustFind);
  }

  /** Moves what has been written into `packets`. */
  seal(): void {
    const { out, needs } = this;
    if (out.length > 0) this.packets.push({ sql: out.bytes.toString("utf8", 0, out.length - 1), needs });
    out.length = 0;
    this.count = 0;
    this.needs = [];
    this.start = 0;
  }

  private keep({ name }: TargetColumn): void {
    this.out.text(`,${name}=${name}`);
  }

  private whereOne(target: Target, row: Row, mustFind: boolean): void {
    const { out } = this;
    const { columns } = target;
    const key = keyIn(target, cells.load(row));
    out.text(" WHERE ");
    if (key.length > 0) this.matchKey(key, cells);
    else out.text("TRUE");
    for (const column of key.length > 0 ? [] : columns) {
      if (cells.tag(column.cell) === ABSENT) continue;
      out.text(` AND ${column.name}<=>`);
      this.operand(column, cells);
      // Of rows that the collation calls equal, only one may be the very same.
      if (!TEXTUAL.test(column.dataType)) continue;
      out.text(` AND CAST(CONVERT(${column.name} USING utf8mb4) AS BINARY)<=>`);
      this.value(column, cells);
    }
    if (key.length === 0) this.preferSameJson(columns, cells);
    this.raw(" LIMIT 1", Number(mustFind && key.length > 0));
  }

  /** JSON's 1 equals its 1.0. This is no condition, since a row that was copied by other means may spell it either way. */
  private preferSameJson(columns: readonly TargetColumn[], row: Cells): void {
    let opening = " ORDER BY ";
    for (const column of columns) {
      if (column.dataType !== "json" || row.tag(column.cell) === ABSENT) continue;
      this.out.text(`${opening}CAST(${column.name} AS BINARY)<=>CAST(`);
      this.operand(column, row);
      this.out.text(" AS BINARY) DESC");
      opening = ",";
    }
  }

  private matchKey(key: readonly TargetColumn[], row: Cells): void {
    for (const [place, column] of key.entries()) {
      this.out.text(`${place === 0 ? "(" : " AND "}${column.name}=`);
      this.operand(column, row);
    }
    this.out.text(")");
  }

  /** A value to compare with, which for these two types must be of the column's own. */
  private operand(column: TargetColumn, row: Cells): void {
    const cast = column.dataType === "float" || column.dataType === "json";
    if (cast) this.out.text("CAST(");
    this.value(column, row);
    if (cast) this.out.text(` AS ${column.dataType})`);
  }

  private value({ cell, dataType, literal, mayBeInvalid }: TargetColumn, row: Cells): void {
    const { out } = this;
    const tag = row.tag(cell);
    const { bytes } = row;
    const start = row.start(cell);
    const end = row.end(cell);
    if (tag === NULL || tag === ABSENT) {
      out.text("NULL");
    } else if (literal === "binary") {
      out.text(`x'${Buffer.from(row.value(cell) as string, "latin1").toString("hex")}'`);
    } else if (dataType === "float" && end - start >= LARGEST_FLOAT_DIGITS && isLargestFloat(row.value(cell))) {
      // Its shortest digits are a little above it, which a server takes for out of range.
      out.text(String(Math.fround(Number(row.value(cell)))));
    } else if (literal !== "text" && isNumber(bytes, start, end)) {
      out.copy(row.words, start, end);
      // Without an exponent it would be read as a DECIMAL, which holds only 65 digits.
      if (literal === "float") out.text("e0");
    } else if (literal !== "text" && tag === LITERAL && /^(?:true|false)$/.test(row.value(cell) as string)) {
      out.range(bytes, start, end);
    } else {
      this.lenient ||= mayBeInvalid && start === end;
      out.byte(QUOTE);
      if (tag === PLAIN) out.copy(row.words, start, end);
      else writeEscaped(out, bytes, start, end, ESCAPES);
      out.byte(QUOTE);
    }
  }

  private taken(write: () => void): string {
    const from = this.out.length;
    write();
    const text = this.out.bytes.toString("utf8", from, this.out.length);
    this.out.length = from;
    return text;
  }

  private end(neededRows = 0): void {
    const { out } = this;
    if (out.length === this.start) return;
    if (neededRows > 0) this.needs.push([this.count + Number(this.lenient), neededRows]);
    this.count += this.lenient ? 3 : 1;
    if (this.lenient) {
      const statement = out.bytes.toString("utf8", this.start, out.length);
      out.length = this.start;
      out.text(`SET sql_mode='${LENIENT_MODE}';${statement};SET sql_mode='${STRICT_MODE}'`);
      this.lenient = false;
    }
    out.text(";");
    this.start = out.length;
    if (out.length >= SEALED_BYTES) this.seal();
  }
}

function isNumber(bytes: Buffer, start: number, end: number): boolean {
  let points = 0;
  const first = bytes[start] === MINUS ? start + 1 : start;
  for (let at = first; at < end; at++) {
    const byte = bytes[at] as number;
    if (byte === POINT) points++;
    else if (byte < 0x30 || byte > 0x39) return false;
  }
  return points <= 1 && end - first > points;
}
