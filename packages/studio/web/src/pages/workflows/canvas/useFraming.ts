import { useReactFlow, useViewportStore } from "@xyflow/react";
import { useEffect, useEffectEvent, useRef } from "react";
import { type Box, START } from "../model/diagram";
import { type Point, sizeOf } from "../model/layout";

const MARGIN = 20;

/** Keeps the diagram in view until the user moves the view or a box; after that, only the box in `focus`. */
export function useFraming(boxes: Box[], positions: Map<string, Point>, legible: number, focus?: string) {
  const flow = useReactFlow();
  const width = useViewportStore((state) => state.width);
  const height = useViewportStore((state) => state.height);
  const isManual = useRef(false);
  const rects = boxes.map((box) => ({ id: box.id, x: 0, y: 0, ...positions.get(box.id), ...sizeOf(box) }));
  const [left, top] = [Math.min(...rects.map((r) => r.x)), Math.min(...rects.map((r) => r.y))];
  const wide = Math.max(...rects.map((r) => r.x + r.width)) - left;
  const tall = Math.max(...rects.map((r) => r.y + r.height)) - top + 30;

  /** The whole of it, or from its start if that would be smaller than `least`. */
  function whole(least: number) {
    const zoom = Math.max(least, Math.min(1, (width - 2 * MARGIN) / wide, (height - 2 * MARGIN) / tall));
    const middle = tall * zoom > height ? (positions.get(START)?.y ?? top) : top + tall / 2;
    return { zoom, x: Math.max(MARGIN, (width - wide * zoom) / 2) - left * zoom, y: height / 2 - middle * zoom };
  }

  const frame = useEffectEvent(() => {
    if (!width || !height) return;
    const view = isManual.current ? flow.getViewport() : whole(legible);
    const rect = rects.find(({ id }) => id === focus);
    const into = (offset: number, from: number, size: number, room: number) =>
      Math.max(Math.min(offset, room - MARGIN - (from + size) * view.zoom), MARGIN - from * view.zoom);
    const isCut = (offset: number, from: number, size: number, room: number) =>
      offset + (from + size / 2) * view.zoom < 0 || offset + (from + size / 2) * view.zoom > room;
    const x = rect && isCut(view.x, rect.x, rect.width, width) ? into(view.x, rect.x, rect.width, width) : view.x;
    const y = rect && isCut(view.y, rect.y, rect.height, height) ? into(view.y, rect.y, rect.height, height) : view.y;
    if (!isManual.current || x !== view.x || y !== view.y) void flow.setViewport({ x, y, zoom: view.zoom });
  });
  const bounds = [left, top, wide, tall, width, height].join();
  // biome-ignore lint/correctness/useExhaustiveDependencies: these are the reasons to frame again
  useEffect(() => frame(), [bounds, focus, flow.viewportInitialized]);

  return {
    hold: () => {
      isManual.current = true;
    },
    release: () => {
      isManual.current = false;
    },
    fit: () => {
      isManual.current = whole(0).zoom < legible;
      void flow.setViewport(whole(0.05));
    },
  };
}
