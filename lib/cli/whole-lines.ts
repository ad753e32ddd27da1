/** The usual record of a file needs no scan: it is a line in braces, followed by another. assembly/lines/ finds those. */
import binary from "#line-kernel";
import { instantiate, type WasmGlobal } from "../base/wasm.ts";

interface Kernel extends Record<"MAX_TEXT_BYTES" | "TEXT" | "STARTS" | "ENDS" | "next", WasmGlobal> {
  findLines(start: number, offset: number, length: number): number;
}

let kernel: { exports: Kernel; memory: ArrayBuffer } | undefined;

/** For one text. No other may be searched meanwhile. */
export class WholeLines {
  private readonly text: Buffer;
  /** The part of it that the kernel holds. */
  private from = 0;
  private to = 0;

  constructor(text: Buffer) {
    this.text = text;
  }

  /** Some of those that follow each other from `start` on, or none. The lists last until the next call. */
  at(start: number): { starts: Uint32Array; ends: Uint32Array; next: number } {
    kernel ??= instantiate<Kernel>(binary);
    const { exports, memory } = kernel;
    const most = exports.MAX_TEXT_BYTES.value;
    if (this.to < this.text.length && this.to - start < most / 2) {
      [this.from, this.to] = [start, Math.min(start + most, this.text.length)];
      new Uint8Array(memory).set(this.text.subarray(this.from, this.to), exports.TEXT.value);
    }
    const count = exports.findLines(start, this.from, this.to);
    const listAt = ({ value }: WasmGlobal) => new Uint32Array(memory, value, count);
    return { starts: listAt(exports.STARTS), ends: listAt(exports.ENDS), next: exports.next.value };
  }
}
