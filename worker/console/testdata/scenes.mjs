import assert from "node:assert/strict";

const sees = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
const press = (within, name) => within.getByRole("button", { name }).click();
const group = (page, hasText) => page.locator(".group", { hasText });

async function inspect(page, reason) {
  await group(page, reason).locator(".cause").click();
  await group(page, reason).locator(".letter").first().click();
  await sees(page, "#letter dl");
}

export async function live(page) {
  await sees(page, "#verdict", "All is well");
  await sees(page, "#tenants", "north");
  await sees(page, "#schedules", "@yearly");
  await sees(page, "#dead", "None.");
  await sees(page, "[aria-label=Throughput] .figures b", /[1-9]/);
  assert.equal(await page.getByRole("img", { name: "over the last five minutes" }).count(), 5);
  assert.equal(await page.getByRole("heading", { name: /Migrations|Reservations/ }).count(), 0);

  for (const [colorScheme, rgb] of Object.entries({ light: [0x2b, 0x66, 0xc9], dark: [0x72, 0xa5, 0xf7] })) {
    await page.emulateMedia({ colorScheme });
    await page.waitForFunction((rgb) => {
      const canvas = document.querySelector("[aria-label=Throughput] canvas");
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      return data.some((_, i) => i % 4 === 0 && rgb.every((part, j) => Math.abs(data[i + j] - part) < 3));
    }, rgb);
  }

  await page.context().setOffline(true);
  await sees(page, "#link", "Disconnected");
  await sees(page, "#verdict", "The figures below are from");
  await page.context().setOffline(false);
  await sees(page, "#link", "Live");
  return /ERR_INTERNET_DISCONNECTED/;
}

export async function text(page, markup) {
  const shown = `${markup}\\u202e\\u001b`;
  await sees(page, "#tenants", markup);
  for (const place of ["#verdict", "#pauses", "#migrations", "#reservations", ".cause"]) await sees(page, place, `${markup}\\u202e`);
  for (const reason of ["rude", "unknown_type"]) {
    await inspect(page, reason);
    await sees(page, "#letter [aria-label=Error]", shown);
    await sees(page, "#letter [aria-label=Body]", markup);
    await press(page.locator("#letter"), "Discard");
    assert.equal(await page.locator("#planted, main img, dialog img").count(), 0);
    assert.doesNotMatch((await page.content()).replaceAll("\n", ""), /[\p{Cc}\p{Cf}]/u);
    await press(page, "Cancel");
    await press(page, "Close");
  }

  // The letter is found again by its hostile type.
  await press(group(page, "unknown_type"), "Discard");
  await press(page.locator("#confirm"), "Discard");
  await sees(page, "#sweep", "Discarded 1 letter.");
}

export async function phone(page) {
  const overflowing = () =>
    page.locator("html, .card, #migrations, #reservations, dialog[open]").evaluateAll((all) => all.filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.outerHTML.slice(0, 120)));
  await page.setViewportSize({ width: 320, height: 640 });
  for (const place of ["#verdict", "#pauses", "#migrations", "#reservations"]) await sees(page, place, "WWW");
  await sees(page, ".ranking");
  await inspect(page, "unknown_type");
  await press(page.locator("#letter"), "Retry");
  assert.deepEqual(await overflowing(), []);
}

export async function letters(page) {
  const dialog = page.locator("#confirm");
  await press(group(page, "timeout"), "Discard 1 letter");
  await page.keyboard.press("Enter"); // the safe button has the focus
  await dialog.waitFor({ state: "hidden" });

  await group(page, "failed").locator(".cause").click();
  await press(page, "Older");
  await sees(page, ".letters nav", "11–12 of 12");
  await page.locator(".letter").first().click();
  await sees(page, "#letter [aria-label=Body]", '"tenant": "north"');
  await press(page.locator("#letter"), "Discard");
  await press(dialog, "Discard");
  await sees(page, "#sweep", "Discarded 1 letter.");

  await press(group(page, "failed"), "Retry 11 letters");
  await press(dialog, "Retry");
  await sees(page, "#sweep", "Retried 11 letters.");

  await press(group(page, "expired"), "Retry 2 letters");
  await dialog.getByLabel("Restamp").check();
  await press(dialog, "Retry");
  await sees(page, "#sweep", "Retried as new jobs: 2 letters.");

  await press(group(page, "panic"), "Discard 3 letters");
  await press(dialog, "Discard");
  await sees(page, "#sweep", "Discarded 3 letters.");
  await sees(page, "#dead-count", /^1$/);
}

export async function pauses(page) {
  const tenant = page.locator("#pause").getByLabel("Tenant");
  await tenant.press("Enter");
  await sees(page, "#pause-result", "Name a tenant");
  await tenant.fill("north");
  await tenant.press("Enter");
  await sees(page, "#pauses", "every job of north");

  await page.getByLabel("Job type").selectOption("test.note");
  await tenant.press("Enter");
  await sees(page, "#pauses", "test.note of every tenant");

  // The focus outlasts a refresh.
  await page.getByRole("button", { name: "Resume every job of north" }).focus();
  for (let i = 0; i < 2; i++) await page.waitForResponse(/api\/state/);
  await page.keyboard.press("Enter");
  await page.locator("#pauses li", { hasText: "north" }).waitFor({ state: "detached" });
  return /status of 400/;
}

export async function token(page, secret) {
  const urls = [];
  page.on("request", (request) => urls.push(request.url()));
  const field = page.getByLabel("Token");
  await field.fill("not-the-token");
  await field.press("Enter");
  await sees(page, "#sign-in", "That is not the token.");
  assert.equal(await page.locator("#panels").isVisible(), false);

  await field.fill(secret);
  await press(page, "Sign in");
  await sees(page, "#dead", "None.");
  await page.reload();
  await sees(page, "#dead", "None.");
  await press(page, "Sign out");
  await field.waitFor();
  assert.deepEqual(urls.filter((url) => url.includes(secret)), []);
  return /status of 401/;
}
