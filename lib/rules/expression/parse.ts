/** Reads the SQL conditions of value filters, with MySQL's precedence. Every operator becomes a call. */

import { refuse } from "../../config/refuse.ts";
import { suggestion } from "../../config/suggest.ts";
import { regexMatcher } from "../pattern.ts";
import { FUNCTIONS } from "./functions.ts";
import { readWords, type Word } from "./words.ts";

export type Node =
  | { readonly kind: "number" | "text" | "column"; readonly text: string }
  | { readonly kind: "null" }
  | { readonly kind: "call"; readonly name: string; readonly args: readonly Node[] };

const MAX_NESTING = 64;
/** Bounds the depth of a chain such as `a OR b OR c`. The items of an IN list do not count. */
const MAX_OPERATIONS = 2000;

const NOT_LEVEL = 3;
const COMPARISON_LEVEL = 4;
const PREDICATE_LEVEL = 5;
/** Loosest first. */
const INFIX = [
  ["or"],
  ["xor"],
  ["and"],
  [],
  ["=", "<=>", "!=", "<", "<=", ">", ">=", "is"],
  ["not", "in", "between", "like", "regexp"],
  ["+", "-"],
  ["*", "/", "div", "mod"],
];
const CONSTANTS = new Map<string, Node>([
  ["null", { kind: "null" }],
  ["true", { kind: "number", text: "1" }],
  ["false", { kind: "number", text: "0" }],
]);

export function parseExpression(text: string): Node {
  return new Parser(readWords(text)).whole();
}

class Parser {
  private readonly tokens: readonly Word[];
  private at = 0;
  private nesting = 0;
  private operations = 0;

  constructor(tokens: readonly Word[]) {
    this.tokens = tokens;
  }

  whole(): Node {
    const tree = this.expression(0);
    return this.at === this.tokens.length ? tree : this.expected("an operator");
  }

  private expression(level: number): Node {
    if (++this.nesting > MAX_NESTING) refuse(`it is nested more than ${MAX_NESTING} deep`);
    let left = level <= NOT_LEVEL && this.take("not") ? this.call("not", this.expression(NOT_LEVEL)) : this.operand();
    for (;;) {
      const word = this.tokens[this.at]?.word ?? "";
      const found = INFIX.findIndex((operators) => operators.includes(word));
      if (found < level) break;
      if (found === PREDICATE_LEVEL) left = this.predicate(left);
      else if (this.take("is")) left = this.is(left);
      else if (this.take(word)) left = this.call(word, left, this.expression(found + 1));
    }
    this.nesting--;
    return left;
  }

  private is(subject: Node): Node {
    const negated = this.take("not");
    const what = ["null", "true", "false"].find((word) => this.take(word)) ?? this.expected("NULL, TRUE or FALSE");
    const test = this.call(`is ${what}`, subject);
    return negated ? this.call("not", test) : test;
  }

  private predicate(subject: Node): Node {
    const negated = this.take("not");
    let test: Node;
    if (this.take("in")) test = this.callWith("in", [subject, ...this.list()]);
    else if (this.take("between")) {
      const low = this.expression(PREDICATE_LEVEL + 1);
      this.require("and");
      const high = this.expression(COMPARISON_LEVEL + 1);
      test = this.call("between", subject, low, high);
    } else {
      const name = ["like", "regexp"].find((word) => this.take(word)) ?? this.expected("IN, BETWEEN, LIKE or REGEXP");
      const token = this.tokens[this.at];
      if (token?.kind !== "text") return this.expected("a quoted pattern");
      test = this.call(name, subject, this.operand());
      // A pattern that does not compile is refused now, and not at the first row.
      if (name === "regexp") regexMatcher(token.text);
    }
    return negated ? this.call("not", test) : test;
  }

  private operand(): Node {
    const token = this.tokens[this.at] ?? this.expected("a value");
    const { kind, text, word = "" } = token;
    if (this.take("(")) {
      const inner = this.expression(0);
      this.require(")");
      return inner;
    }
    if (this.take("!")) return this.call("not", this.expression(INFIX.length));
    if (this.take("+")) return this.expression(INFIX.length);
    if (this.take("-")) {
      const inner = this.expression(INFIX.length);
      const plain = inner.kind === "number" && !inner.text.startsWith("-");
      return plain ? { kind: "number", text: `-${inner.text}` } : this.call("negate", inner);
    }
    if (kind === "symbol") return this.expected("a value");
    const isCall = kind === "column" && this.tokens[this.at + 1]?.word === "(" && word !== "";
    if (!isCall && INFIX.flat().includes(word)) return this.expected("a value");
    this.at++;
    return isCall ? this.function(word) : (CONSTANTS.get(word) ?? { kind, text });
  }

  private function(name: string): Node {
    const known = [...FUNCTIONS.keys()];
    const { arity } =
      FUNCTIONS.get(name) ??
      refuse(`${name}() is not supported.${suggestion(name, known) || ` These are: ${known.join(", ")}.`}`);
    const args = this.list();
    if (args.length < arity[0] || args.length > arity[1]) refuse(`${name}() cannot take ${args.length} arguments`);
    return this.callWith(name, args);
  }

  private list(): Node[] {
    this.require("(");
    const items = [this.expression(0)];
    while (this.take(",")) items.push(this.expression(0));
    this.require(")");
    return items;
  }

  private call(name: string, ...args: Node[]): Node {
    return this.callWith(name, args);
  }

  private callWith(name: string, args: Node[]): Node {
    if (++this.operations > MAX_OPERATIONS) refuse(`it has more than ${MAX_OPERATIONS} operations; use IN for a list`);
    return { kind: "call", name, args };
  }

  private take(word: string): boolean {
    if (this.tokens[this.at]?.word !== word) return false;
    this.at++;
    return true;
  }

  private require(word: string): void {
    if (!this.take(word)) this.expected(word.toUpperCase());
  }

  private expected(what: string): never {
    const token = this.tokens[this.at];
    return refuse(`expected ${what} at ${token ? `character ${token.offset + 1}` : "the end"}`);
  }
}
