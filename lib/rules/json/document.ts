/** A JSON document as a tree whose numbers keep their digits, and the text that MySQL prints for it. */

/** A scalar is held as it is printed. */
export type JsonNode =
  | { readonly kind: "scalar"; readonly text: string }
  | { readonly kind: "array"; readonly elements: readonly JsonNode[] }
  | { readonly kind: "object"; readonly members: ReadonlyMap<string, JsonNode> };

/** MySQL's own limit. */
const MAX_DEPTH = 100;
/** In text that is known to be valid, the separators say nothing. */
const TOKEN = /[\s,:]*([[\]{}"]|[^\s,\]}]+)/y;

/** `undefined` for text that MySQL would not take as JSON. Of two members with one name, the last counts. */
export function parseDocument(text: string): JsonNode | undefined {
  let at = 0;

  function nextToken(): string {
    TOKEN.lastIndex = at;
    const token = TOKEN.exec(text)?.[1] as string;
    at = TOKEN.lastIndex;
    return token;
  }

  function restOfString(): string {
    const start = at - 1;
    while (text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
    return JSON.parse(text.slice(start, ++at));
  }

  function node(token: string, depth: number): JsonNode {
    if (token === '"') return { kind: "scalar", text: JSON.stringify(restOfString()) };
    if (token !== "[" && token !== "{") return { kind: "scalar", text: token };
    if (depth > MAX_DEPTH) throw new SyntaxError("too deep");
    if (token === "[") {
      const elements: JsonNode[] = [];
      for (let next = nextToken(); next !== "]"; next = nextToken()) elements.push(node(next, depth + 1));
      return { kind: "array", elements };
    }
    const members: [string, JsonNode][] = [];
    while (nextToken() !== "}") members.push([restOfString(), node(nextToken(), depth + 1)]);
    return { kind: "object", members: new Map(members.sort(([a], [b]) => compareNames(a, b))) };
  }

  try {
    JSON.parse(text);
    return node(nextToken(), 1);
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}

/** `instead` may give other text for a node. */
export function printDocument(node: JsonNode, instead?: (node: JsonNode) => string | undefined): string {
  const other = instead?.(node);
  if (other !== undefined) return other;
  if (node.kind === "scalar") return node.text;
  if (node.kind === "array") return `[${node.elements.map((child) => printDocument(child, instead)).join(", ")}]`;
  const members = [...node.members].map(([name, child]) => `${JSON.stringify(name)}: ${printDocument(child, instead)}`);
  return `{${members.join(", ")}}`;
}

/** As MySQL's `->>` gives it. */
export function unquoted(node: JsonNode): string {
  return node.kind === "scalar" && node.text.startsWith('"') ? JSON.parse(node.text) : printDocument(node);
}

export function childrenOf(node: JsonNode): readonly JsonNode[] {
  return node.kind === "scalar" ? [] : node.kind === "array" ? node.elements : [...node.members.values()];
}

/** MySQL keeps members in order of their names' length in UTF-8, and then of their bytes. */
function compareNames(a: string, b: string): number {
  return Buffer.byteLength(a) - Buffer.byteLength(b) || Buffer.compare(Buffer.from(a), Buffer.from(b));
}
