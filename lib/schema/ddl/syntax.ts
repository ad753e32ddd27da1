import { type Token, unquoted } from "../sql-tokens.ts";
import type { Branch } from "./grammar/parse-tree.ts";
import type { Span, TableReference } from "./statement.ts";

/** A branch of the parse tree, together with the real tokens under it. */
export class Syntax {
  readonly span: Span;
  readonly rule: string;
  private readonly branch: Branch;
  private readonly all: readonly Token[];

  constructor(branch: Branch, all: readonly Token[]) {
    this.span = { from: branch.from, to: branch.to };
    this.rule = branch.rule;
    this.branch = branch;
    this.all = all;
  }

  get tokens(): Token[] {
    return this.all.slice(this.span.from, this.span.to);
  }

  /** Its own keywords, without those of its children, joined by spaces. */
  get keywords(): string {
    const { children, from, to } = this.branch;
    const starts = [from, ...children.map((child) => child.to)];
    return keysOf(starts.flatMap((start, at) => this.all.slice(start, children[at]?.from ?? to)));
  }

  /** The nearest descendants of these rules, in order. `tableName` also stands for `tableNameCreate`, and so on. */
  find(...rules: string[]): Syntax[] {
    const within = ({ children }: Branch): Branch[] =>
      children.flatMap((child) => (rules.includes(child.rule.replace(/Create$/, "")) ? child : within(child)));
    return within(this.branch).map((branch) => new Syntax(branch, this.all));
  }

  /** The child of this rule, where the grammar has one. */
  child(rule: string): Syntax | undefined {
    const branch = this.branch.children.find((child) => child.rule.replace(/Create$/, "") === rule);
    return branch && new Syntax(branch, this.all);
  }

  /** The last part of the name that this branch is. */
  get name(): string {
    return this.nameParts().at(-1) ?? "";
  }

  table(database: string): TableReference {
    return { ...this.span, database: this.nameParts().at(-2) ?? database, name: this.name };
  }

  private nameParts(): string[] {
    const { tokens } = this;
    return tokens.filter((_, at) => at === 0 || tokens[at - 1]?.key === ".").map(unquoted);
  }
}

/** Quoted tokens and numbers are `?`. */
export function keysOf(tokens: readonly Token[]): string {
  return tokens.map(({ key }) => key || "?").join(" ");
}

export function saysIfExists(tokens: readonly Token[]): boolean {
  return /\bIF (?:NOT )?EXISTS\b/.test(keysOf(tokens));
}

/** Whatever could be a column in an expression: every word and name but those of functions. */
export function namesIn(tokens: readonly Token[]): string[] {
  return tokens
    .filter(({ kind }, at) => kind === "name" || (kind === "word" && tokens[at + 1]?.key !== "("))
    .map(unquoted);
}
