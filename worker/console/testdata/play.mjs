// Plays one scene, and fails if the page logs an error or asks another host for anything.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";
import * as scenes from "./scenes.mjs";

const [executablePath, url, scene, argument] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
try {
  const page = await browser.newPage({ locale: "en-GB" });
  page.setDefaultTimeout(90_000);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(`${url}/`) || faults.push(request.url()));
  await page.goto(url);
  try {
    // A scene returns a pattern for the errors that it causes on purpose.
    const expected = await scenes[scene](page, argument);
    assert.deepEqual(faults.filter((fault) => !expected?.test(fault)), []);
  } catch (error) {
    console.error(faults, await page.locator("body").innerText());
    throw error;
  }
} finally {
  await browser.close();
}
