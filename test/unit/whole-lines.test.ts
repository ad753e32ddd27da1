import * as fc from "fast-check";
import { expect, test } from "vitest";
import { RecordSplitter } from "../../lib/cli/record-splitter.ts";
import { WholeLines } from "../../lib/cli/whole-lines.ts";
import { dataOf } from "../../lib/stores/record-batch.ts";
import { holds, textOf } from "../support/property.ts";

test("the kernel finds just the lines in braces that another follows", () => {
  const pieces = ["{", "}", "}\n{", "}\n{", "}\r\n{", "\n", "\r", "a", "x".repeat(15)];
  return holds([textOf(pieces, 30), fc.nat(3)], (rest, start) => {
    const text = `${" ".repeat(start)}{${rest}`;
    const lines = /(\{(?:(?!\}\{)[^\n])*\})\r?\n(?=\{)/gy;
    lines.lastIndex = start;
    const expected = [...text.matchAll(lines)];
    const { starts, ends, next } = new WholeLines(Buffer.from(text)).at(start);
    expect(Array.from(starts, (from, at) => text.slice(from, ends[at]))).toEqual(expected.map(([, line]) => line));
    expect(next).toBe(start + expected.map(([all]) => all).join("").length);
  });
});

test("a text that is larger than the kernel's memory is cut alike, whatever the length of its lines", () => {
  const lengths = [...Array(200_000).fill(0), 300_000, 1, 524_280, 524_288, 2, 1_200_000, ...Array(3000).fill(500)];
  const lines = lengths.map((length) => (length > 0 ? `{"v":"${"x".repeat(length)}"}` : "{}"));
  const { records } = new RecordSplitter().split(Buffer.from(lines.join("\n")), true);
  const found = Array.from(records.lines, (line, at) => `${line} ${dataOf(records, at).length}`);
  expect(found.join()).toBe(lines.map((line, at) => `${at + 1} ${line.length}`).join());
});
