export const type = "Page";

export function migrate(item) {
  const { heroTitle, heroImage, ...rest } = item.fields;
  if (heroTitle === undefined) return undefined;
  const id = `hero_${item.id}`;
  return { fields: { ...rest, hero: id }, create: [{ type: "Hero", id, fields: { title: heroTitle, image: heroImage } }] };
}
