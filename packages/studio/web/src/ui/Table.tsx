import { useVirtualizer } from "@tanstack/react-virtual";
import { type CSSProperties, type MouseEvent, memo, type ReactNode, useEffect, useRef } from "react";
import { Link } from "react-router";
import type { Pages } from "@/api/queries";
import { classes } from "@/lib/classes";
import { ErrorState, Loading } from "./states";

export interface Column<T> {
  header: string;
  cell: (row: T) => ReactNode;
  /** In pixels. Columns without one share the rest. */
  width?: number;
  align?: "right";
  /** The header is for screen readers only. */
  hideHeader?: boolean;
  /** Left out on a phone. What it says must also be where the row leads. */
  minor?: boolean;
}

interface Common<T> {
  label: string;
  columns: Column<T>[];
  rowKey: (row: T) => string | number;
  /** Makes the first cell a link, and the whole row follow it. */
  rowLink?: (row: T) => string;
  /** The same, with a button. */
  onRowClick?: (row: T) => void;
  isSelected?: (row: T) => boolean;
  /** Shown in place of a table without rows. */
  empty?: ReactNode;
}

const ROW_HEIGHT = 40;
const [FLEXIBLE_WIDTH, PHONE_FLEXIBLE_WIDTH] = [160, 100];

function Head<T>({ columns }: { columns: Column<T>[] }) {
  return (
    <thead>
      <tr>
        {columns.map(({ header, width, align, hideHeader, minor }) => (
          <th key={header} scope="col" className={classes(align, minor && "minor")} style={{ width }}>
            {hideHeader ? <span className="sr-only">{header}</span> : header}
          </th>
        ))}
      </tr>
    </thead>
  );
}

function followRow(event: MouseEvent<HTMLElement>) {
  const onControl = (event.target as Element).closest("a, button, input, select, label, [popover], td dialog");
  if (!onControl && !getSelection()?.toString()) event.currentTarget.querySelector<HTMLElement>(".row-link")?.click();
}

function Row<T>({ row, index, columns, rowLink, onRowClick, isSelected }: Common<T> & { row: T; index: number }) {
  function opener(content: ReactNode) {
    if (rowLink)
      return (
        <Link className="row-link" to={rowLink(row)}>
          {content}
        </Link>
      );
    if (onRowClick)
      return (
        <button type="button" className="row-link" onClick={() => onRowClick(row)}>
          {content}
        </button>
      );
    return content;
  }
  return (
    <tr
      className={classes((rowLink || onRowClick) && "clickable")}
      aria-rowindex={index + 2}
      aria-current={isSelected?.(row) || undefined}
      onClick={followRow}
    >
      {columns.map(({ header, cell, align, minor }, position) => (
        <td key={header} className={classes(align, minor && "minor")}>
          {position === 0 ? opener(cell(row)) : cell(row)}
        </td>
      ))}
    </tr>
  );
}

/** Scrolling then draws only the rows that come into view. */
const KeptRow = memo(Row) as typeof Row;

/** For a few hundred rows at most. Cells may wrap. */
export function Table<T>({ rows, ...table }: Common<T> & { rows: readonly T[] }) {
  if (rows.length === 0 && table.empty) return table.empty;
  return (
    <div className="table-scroll" tabIndex={0}>
      <table className="table" aria-label={table.label}>
        <Head columns={table.columns} />
        <tbody>
          {rows.map((row, index) => (
            <Row key={table.rowKey(row)} row={row} index={index} {...table} />
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** Draws only the rows in view, one line each. `onEnd` is called when the last ones come near. */
export function VirtualTable<T>({ rows, onEnd, ...table }: Common<T> & { rows: readonly T[]; onEnd?: () => void }) {
  const scroller = useRef<HTMLDivElement>(null);
  const virtualizer = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 10,
  });
  const visible = virtualizer.getVirtualItems();
  const first = visible[0]?.index ?? 0;
  const end = first + visible.length;
  useEffect(() => {
    if (end >= rows.length - 10) onEnd?.();
  }, [end, rows.length, onEnd]);

  if (rows.length === 0 && table.empty) return table.empty;
  const widthOf = (columns: Column<T>[], flexible: number) =>
    `${columns.reduce((sum, column) => sum + (column.width ?? flexible), 0)}px`;
  const major = table.columns.filter((column) => !column.minor);
  const least = {
    "--least": widthOf(table.columns, FLEXIBLE_WIDTH),
    "--least-on-phone": widthOf(major, major.length < table.columns.length ? PHONE_FLEXIBLE_WIDTH : FLEXIBLE_WIDTH),
  };
  return (
    <div ref={scroller} className="table-scroll virtual" tabIndex={0}>
      <table
        className="table"
        style={least as CSSProperties}
        aria-label={table.label}
        aria-rowcount={onEnd ? -1 : rows.length + 1}
      >
        <Head columns={table.columns} />
        <tbody>
          {first > 0 && <tr aria-hidden style={{ height: first * ROW_HEIGHT }} />}
          {rows.slice(first, end).map((row, offset) => (
            <KeptRow key={table.rowKey(row)} row={row} index={first + offset} {...table} />
          ))}
          {end < rows.length && <tr aria-hidden style={{ height: (rows.length - end) * ROW_HEIGHT }} />}
        </tbody>
      </table>
    </div>
  );
}

/** A list from `usePages`, with its loading and error states. It loads more as the user scrolls. */
export function PagedTable<T>({ pages, ...table }: Common<T> & { pages: Pages<T> }) {
  if (pages.isPending) return <Loading />;
  const more = pages.hasNextPage && !pages.isFetching && !pages.error;
  return (
    <>
      {pages.data && (
        <VirtualTable
          rows={pages.items}
          onEnd={more ? () => pages.fetchNextPage({ cancelRefetch: false }) : undefined}
          {...table}
        />
      )}
      {pages.error && <ErrorState error={pages.error} retry={pages.refetch} />}
    </>
  );
}
