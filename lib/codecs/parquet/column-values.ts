/** One column of a row group, already in Parquet's plain encoding. */
import type { SchemaElement } from "hyparquet";
import { copyRange } from "../../base/bytes.ts";

/** A decimal is a bigint of units, as is any integer of 64 bits. Text is its UTF-8. */
export type PhysicalValue = number | bigint | boolean | Uint8Array | null;

/** Before each byte array comes its length. */
export const LENGTH_BYTES = 4;
const WORD = 2 ** 32;
const GUESSED_TEXT_BYTES = 16;

export class ColumnValues {
  readonly element: SchemaElement;
  readonly type: SchemaElement["type"];
  readonly isUnsigned: boolean;
  /** Where each row's value starts, and where the last ends. A NULL takes no bytes, and any other at least four. */
  readonly offsets: Int32Array;
  bytes: Buffer;
  view: DataView;
  rows = 0;
  nulls = 0;
  size = 0;
  /** 0 for byte arrays. */
  private readonly width: number;

  constructor(element: SchemaElement, mostRows: number, textBytes = mostRows * GUESSED_TEXT_BYTES) {
    const { type, type_length = 0, converted_type } = element;
    this.element = element;
    this.type = type;
    this.isUnsigned = converted_type?.startsWith("UINT") === true;
    this.width = type === "INT64" || type === "DOUBLE" ? 8 : type?.endsWith("BYTE_ARRAY") ? type_length : 4;
    this.offsets = new Int32Array(mostRows + 1);
    this.bytes = Buffer.allocUnsafe(this.width ? mostRows * this.width : textBytes);
    this.view = viewOf(this.bytes);
  }

  static of(element: SchemaElement, values: readonly (PhysicalValue | string)[]): ColumnValues {
    const column = new ColumnValues(element, values.length);
    for (const value of values) column.add(value);
    return column;
  }

  /** One after another. They are all of one type. */
  static concat(parts: readonly ColumnValues[]): ColumnValues {
    const total = (name: "rows" | "size") => parts.reduce((sum, part) => sum + part[name], 0);
    const column = new ColumnValues((parts[0] as ColumnValues).element, total("rows"), total("size"));
    for (const part of parts) for (let row = 0; row < part.rows; row++) column.copy(part, row);
    return column;
  }

  /** The given rows, in the given order. */
  pick(rows: readonly number[]): ColumnValues {
    const column = new ColumnValues(
      this.element,
      rows.length,
      rows.reduce((sum, row) => sum + this.sizeAt(row), 0),
    );
    for (const row of rows) column.copy(this, row);
    return column;
  }

  add(value: PhysicalValue | string): void {
    if (value === null) this.addNull();
    else if (typeof value === "string") this.add(Buffer.from(value));
    else if (typeof value === "object") this.addBytes(value, 0, value.length);
    else if (this.type === "FLOAT" || this.type === "DOUBLE") this.addFloat(value as number);
    else if (this.width === 4) this.view.setInt32(this.advance(4), Number(value), true);
    else if (this.width === 8) this.view.setBigInt64(this.advance(8), value as bigint, true);
    else {
      const digits = BigInt.asUintN(this.width * 8, value as bigint).toString(16);
      this.bytes.write(digits.padStart(this.width * 2, "0"), this.advance(this.width), "hex");
    }
  }

  addNull(): void {
    this.nulls++;
    this.advance(0);
  }

  /** The halves of an integer of 64 bits. */
  addWords(low: number, high: number): void {
    const at = this.advance(8);
    this.view.setInt32(at, low, true);
    this.view.setInt32(at + 4, high, true);
  }

  addFloat(value: number): void {
    if (this.width === 4) this.view.setFloat32(this.advance(4), value, true);
    else this.view.setFloat64(this.advance(8), value, true);
  }

  /** An integer of up to 64 bits without a bigint: a double `near` it gives the high bits, and `low` the last 32. */
  addInteger(near: number, low: number): void {
    const { view, width } = this;
    const at = this.advance(width);
    const high = width > 4 ? Math.round((near - (low >>> 0)) / WORD) : 0;
    if (width <= 8) {
      view.setInt32(at, low, true);
      if (width === 8) view.setInt32(at + 4, high, true);
      return;
    }
    // A wide decimal has its highest byte first.
    for (let byte = at; byte < at + width - 8; byte++) view.setInt8(byte, high < 0 ? -1 : 0);
    view.setInt32(at + width - 8, high);
    view.setInt32(at + width - 4, low);
  }

  addBytes(source: Uint8Array, start: number, end: number): void {
    const at = this.beginBytes(end - start);
    this.endBytes(copyRange(source, start, end, this.bytes, at));
  }

  /** Makes room for a byte array, and says where in `bytes` to write it. Nothing is added until `endBytes`. */
  beginBytes(mostBytes: number): number {
    const start = this.size + LENGTH_BYTES;
    if (start + mostBytes > this.bytes.length) {
      const larger = Buffer.allocUnsafe(Math.max(start + mostBytes, this.bytes.length * 2));
      this.bytes.copy(larger, 0, 0, this.size);
      this.bytes = larger;
      this.view = viewOf(larger);
    }
    return start;
  }

  endBytes(end: number): void {
    const length = end - this.size - LENGTH_BYTES;
    this.view.setInt32(this.advance(LENGTH_BYTES + length), length, true);
  }

  isNull(row: number): boolean {
    return this.sizeAt(row) === 0;
  }

  valueAt(row: number): PhysicalValue {
    const { view, bytes, element, isUnsigned } = this;
    const [at, end] = [this.offsets[row] as number, this.offsets[row + 1] as number];
    if (at === end) return null;
    switch (element.type) {
      case "BOOLEAN":
        return bytes[at] === 1;
      case "FLOAT":
        return view.getFloat32(at, true);
      case "DOUBLE":
        return view.getFloat64(at, true);
      case "INT32":
        if (element.converted_type === "DECIMAL") return BigInt(view.getInt32(at, true));
        return isUnsigned ? view.getUint32(at, true) : view.getInt32(at, true);
      case "INT64":
        return isUnsigned ? view.getBigUint64(at, true) : view.getBigInt64(at, true);
      case "FIXED_LEN_BYTE_ARRAY":
        return BigInt.asIntN(this.width * 8, BigInt(`0x${bytes.toString("hex", at, end)}`));
      default:
        return bytes.subarray(at + LENGTH_BYTES, end);
    }
  }

  values(): PhysicalValue[] {
    return Array.from({ length: this.rows }, (_, row) => this.valueAt(row));
  }

  private sizeAt(row: number): number {
    return (this.offsets[row + 1] as number) - (this.offsets[row] as number);
  }

  private copy(source: ColumnValues, row: number): void {
    const start = source.offsets[row] as number;
    const size = source.sizeAt(row);
    if (size === 0) this.nulls++;
    copyRange(source.bytes, start, start + size, this.bytes, this.advance(size));
  }

  /** Ends a row, and returns where its value starts. */
  private advance(count: number): number {
    const start = this.size;
    this.size = start + count;
    this.offsets[++this.rows] = this.size;
    return start;
  }
}

const viewOf = (bytes: Buffer) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
