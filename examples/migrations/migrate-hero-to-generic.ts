// Moves a page's inline hero fields into a Hero item, which the page then names.
//
//   stoker migrate run migrate-hero-to-generic.ts --all-tenants --dry-run

import type { Item, Result } from "stoker/migration";

interface Page {
  heroTitle?: string;
  heroSubtitle?: string;
  heroImage?: string;
  heroLink?: { label: string; href: string };
  [other: string]: unknown;
}

export const type = "Page";

export function migrate(item: Item<Page>): Result {
  const { heroTitle, heroSubtitle, heroImage, heroLink, ...rest } = item.fields;
  const hero = { title: heroTitle, subtitle: heroSubtitle, image: heroImage, link: heroLink };
  if (Object.values(hero).every((value) => value === undefined)) {
    return; // it has no hero, or is already in the new shape
  }
  const id = `hero_${item.id}`;
  return {
    fields: { ...rest, hero: id },
    create: [{ type: "Hero", id, fields: hero }],
  };
}
