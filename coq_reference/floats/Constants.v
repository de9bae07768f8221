(** * The engine's constants

    Each has the name and the value that it has in [verified_knn/engine/error_bounds.py]. A test
    reads this file and compares them, so keep to one line for each, with arguments in brackets. *)

From KNN.floats Require Export Doubles.

Definition ROUNDOFF := two (-53).
Definition MAX_COLUMNS := two (20).

Definition TINY := two (-400).
Definition HUGE := two (400).
Definition CLAMP := two (450).
Definition LONGEST := two (480).

Definition filter_margin (dim : R) := 1 + 4 * (dim + 4) * ROUNDOFF.
Definition filter_floor (power : Z) := two (-350 * power).

Definition sparse_margin (dim : R) := 1 + 32 * (Rmin (dim) (MAX_COLUMNS) + 8) * ROUNDOFF.

Definition UNIT_MARGIN := 1 + two (-24).
Definition UNIT_FLOOR := two (-70).

(** No theorem covers these two. The bounds that use them are only tested. *)
Definition PRODUCT_FLOOR := two (-42).
Definition OVERLAP_ERROR := two (-24).

Definition QUANTIZED_CLAMP := two (50).
Definition QUANTIZED_UNDERFLOW := two (-90).
Definition INT16_LENGTH := 32000.
Definition INT16_SMALLEST_NORM := two (-47).
Definition INT16_ERROR := two (-20).
Definition int16_slack (dim : R) := IZR (Zceil (fl (32500 * fl (sqrt (dim))))).
Definition INT8_RUN := 32.
Definition INT8_LENGTH := 178.
Definition INT8_PAIR := 127.
Definition INT8_FLOOR := two (-55).
Definition INT8_ROOM := 1 + two (-10).
Definition float32_error (dim : R) := (dim + 8) * two (-23).

Definition PROJECTED_WIDTH := two (14).
Definition PROJECTED_GAIN := 1 - two (-20).
Definition PROJECTED_ROOM := 1 + two (-26).
Definition PROJECTED_SCALE := two (-8).
Definition PROJECTED_ERROR := two (-19).

Definition CROSS_TERM_ERROR := two (-51).
Definition LOW_PARTS_ERROR := two (-100).
Definition NEXT_DOUBLE := two (-53) + two (-105).

Definition anchored_error (dim : R) := (dim + 16) * (dim + 16) * two (-106).

Definition weight_sum_error (K : R) := fl (K * (K + 32)) * two (-51).

Definition dot_error (dim : R) := (dim + 16) * (dim + 16) * two (-108).
Definition cosine_error (dim : R) := (dim + 16) * (dim + 16) * two (-102).
Definition ROUNDING_ERROR := two (-60).
Definition ROUNDING_FLOOR := two (-900).
Definition GAP_ERROR := two (-50).
Definition DIFFERENCE_ERROR := two (-30).
Definition DIFFERENCE_FLOOR := two (-1000).
Definition FLUSH_ERROR := two (-108).
Definition flush_floor (power : Z) := two (-330 * power).

(** Write each constant as a numeral. *)
Ltac constants :=
  unfold filter_margin, filter_floor, float32_error, ROUNDOFF, MAX_COLUMNS, TINY, HUGE, CLAMP,
    LONGEST, UNIT_MARGIN, UNIT_FLOOR, QUANTIZED_CLAMP, QUANTIZED_UNDERFLOW, INT16_LENGTH,
    INT16_SMALLEST_NORM, INT16_ERROR, INT8_RUN, INT8_LENGTH, INT8_PAIR, INT8_FLOOR, INT8_ROOM,
    CROSS_TERM_ERROR, LOW_PARTS_ERROR, NEXT_DOUBLE in *;
  cbn [Z.mul Pos.mul Pos.add] in *; numerals.
