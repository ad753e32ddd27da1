import type { ShapeColumn } from "../../model/change.ts";
import { parseTypeText } from "../../schema/type-text.ts";

/** A column whose MySQL type the record may spell out. */
export function declaredColumn(name: string, typeText: string | undefined): ShapeColumn {
  const type = parseTypeText(typeText ?? "");
  return type.name === "unknown" ? { name } : { name, type };
}
