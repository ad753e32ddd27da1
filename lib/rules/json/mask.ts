/** Masks the parts of a JSON column that paths select. What is not a document is masked whole. */
import { isUtf8 } from "node:buffer";
import { familyOf } from "../../model/column-type.ts";
import type { Column } from "../../schema/table.ts";
import type { Mask } from "../masks.ts";
import { childrenOf, type JsonNode, parseDocument, printDocument, unquoted } from "./document.ts";
import type { JsonPath } from "./path.ts";

export interface MaskedPath {
  /** From its `$` on. */
  readonly text: string;
  readonly select: JsonPath;
  readonly method: Mask;
}

/** Where paths overlap, the outermost value is masked, by the first path that selects it. */
export function jsonMask(paths: readonly [MaskedPath, ...MaskedPath[]]): Mask {
  return {
    keepsIdentity: paths.every(({ method }) => method.keepsIdentity),
    paths: paths.map(({ text }) => text),
    fingerprint: (salt) =>
      paths
        .map(({ text, method }) => `${text} ${method.fingerprint(salt)}`)
        .sort()
        .join(),
    // Masked text may be longer than the column allowed.
    typeOf: ({ type }) => ({ name: type.name === "json" ? "json" : "longtext" }),
    valuesOf(column) {
      const whole = paths[0].method.valuesOf(column);
      const masks = paths.map(({ method }) => method.valuesOf({ ...column, type: { name: "json" } }));
      return (value) => {
        const root = documentIn(value, column);
        if (!root) return JSON.stringify(whole(value));
        const selections = paths.map(({ select }) => select(root));
        return printDocument(root, (node) => {
          const mask = masks[selections.findIndex((nodes) => nodes.has(node))];
          return mask && !isNull(node) ? JSON.stringify(mask(unquoted(node))) : undefined;
        });
      };
    },
  };
}

/** Outside a JSON column, a card number would pass for a JSON number. */
function documentIn(value: string, { type }: Column): JsonNode | undefined {
  const bytes = familyOf(type) === "binary" ? Buffer.from(value, "latin1") : undefined;
  const root = bytes && !isUtf8(bytes) ? undefined : parseDocument(bytes?.toString() ?? value);
  if (root?.kind !== "scalar" || isNull(root)) return root;
  return type.name === "json" && !holdsDocument(root) ? root : undefined;
}

/** An application that encodes twice stores its document as one string, which no path reaches into. */
function holdsDocument(scalar: JsonNode): boolean {
  const inner = scalar.kind === "scalar" && scalar.text.startsWith('"') ? parseDocument(unquoted(scalar)) : undefined;
  return inner !== undefined && (childrenOf(inner).length > 0 || holdsDocument(inner));
}

function isNull(node: JsonNode): boolean {
  return node.kind === "scalar" && node.text === "null";
}
