/**
 * The parser library knows MySQL 8's grammar, with gaps, and nothing of TiDB's or MariaDB's. So it is given an outline
 * of the statement: one word for each token, in which names, values and expressions are placeholders, and what it
 * would not know is replaced by something of the same grammatical role. Meaning is then read from the real tokens.
 */
import { afterGroup, type Token } from "../../sql-tokens.ts";
import type { Span } from "../statement.ts";
import { STAND_INS, type StandIn, TIDB } from "./stand-ins.ts";

/** A parenthesis after one of these opens an expression. */
const BEFORE_EXPRESSION = new Set(["AS", "CHECK", "DEFAULT", "(", ","]);

export function outline(tokens: readonly Token[]): string[] {
  const words = placeholders(tokens);
  for (const { from, to, standIn } of findStandIns(words)) words.fill("", from, to)[from] = standIn.words;
  return words;
}

/** Where the statement says something that only TiDB takes. */
export function tidbSpans(tokens: readonly Token[]): Span[] {
  return findStandIns(placeholders(tokens)).filter(({ standIn }) => TIDB.includes(standIn));
}

function placeholders(tokens: readonly Token[]): string[] {
  const words = tokens.map(placeholder);
  for (let at = 1; at < words.length; at++) {
    if (words[at] !== "(" || !BEFORE_EXPRESSION.has(words[at - 1] as string)) continue;
    const end = afterGroup(tokens, at) - 1;
    if (end > at + 1) words.fill("", at + 1, end)[at + 1] = "1";
    at = end;
  }
  return words;
}

function placeholder({ kind, key, text }: Token, at: number, tokens: readonly Token[]): string {
  if (kind === "string") return "'s'";
  if (kind === "bytes") return "0";
  if (kind === "number") return /^\d+$/.test(text) ? text : "1.5";
  if (kind === "symbol") return /^[(),.=+@-]$/.test(key) ? key : "*";
  const isQualified = tokens[at - 1]?.key === "." || tokens[at + 1]?.key === ".";
  return isQualified || !/^[A-Z]\w*$/.test(key) ? "x" : key;
}

function findStandIns(all: readonly string[]): (Span & { standIn: StandIn })[] {
  const places = all.flatMap((word, at) => (word === "" ? [] : at));
  const words = all.filter((word) => word !== "");
  const found = [];
  for (let at = 0; at < words.length; ) {
    const standIn = STAND_INS.find(({ matches }) => matches(words, at) !== undefined);
    const end = standIn?.matches(words, at) ?? at + 1;
    if (standIn) found.push({ from: places[at] as number, to: places[end] ?? all.length, standIn });
    at = end;
  }
  return found;
}
