import type { Change, Provenance } from "../../model/change.ts";
import { requiredImage } from "./pairs.ts";
import type { ProvenanceRecipe, Recipe } from "./recipes.ts";

/** Decodes the current record, which has the envelope that the plan was made for. */
export interface Plan {
  (): Change[];
  readonly recipe?: Recipe | undefined;
}

export interface ProvenanceReader {
  (): Provenance;
  /** Left out for a snapshot. */
  readonly recipe?: ProvenanceRecipe | undefined;
}

/** For heartbeats, markers and the like. */
export const NO_CHANGES: Plan = () => [];

export function withRecipe<Read extends object, Given>(recipe: Given | undefined, read: Read) {
  return Object.assign(read, { recipe });
}

/** For records of one row each, which the recipe says all about. */
export function oneRowPlan(rows: Omit<Recipe, "provenance">, provenance: ProvenanceReader): Plan {
  const { main, old, pairing } = rows;
  return withRecipe(provenance.recipe && { ...rows, provenance: provenance.recipe }, () => {
    const image = requiredImage(main);
    const oldImage = old?.image();
    return [pairing(image, oldImage).change(image, oldImage, provenance())];
  });
}
