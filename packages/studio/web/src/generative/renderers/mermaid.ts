import { render } from "mermaid";

export async function draw(source: string, dark: boolean): Promise<string> {
  // The result is shown as an image, which cannot use the page's fonts.
  const config = { theme: dark ? "dark" : "neutral", fontFamily: "system-ui, sans-serif" } as const;
  const { svg, width, height } = await render("diagram", source, { config });
  // Mermaid's drawing fills its container. An image needs a size of its own.
  const root = new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
  root.setAttribute("width", String(width));
  root.setAttribute("height", String(height));
  return new XMLSerializer().serializeToString(root);
}
