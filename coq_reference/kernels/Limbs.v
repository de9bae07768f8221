(** * The long accumulator, limb by limb

    This models [verified_knn/engine/exact/accumulator.py], and has no proofs. The integers here
    have no limit, so an operation gives [None] where the kernel would overflow a word or touch an
    item that is not a limb. A double is given by its bits, read as a signed integer. *)

From Coq Require Export ZArith List Bool Lia.
Export ListNotations.
Open Scope Z_scope.

Definition BASE := 2 ^ 32.
Definition LIMBS := 140.
Definition LOWEST := -2276.
Definition MOST_ADDITIONS := 2 ^ 28.
Definition INFINITE_BITS := 2047 * 2 ^ 52.

Notation "'let?' x := a 'in' b" := (match a with Some x => b | None => None end)
  (at level 200, x pattern, b at level 200).

Definition fits (x : Z) : bool := (- 2 ^ 63 <=? x) && (x <? 2 ^ 63).
Definition fits_unsigned (x : Z) : bool := (0 <=? x) && (x <? 2 ^ 64).

(** ** Arrays *)

Definition len (l : list Z) : Z := Z.of_nat (length l).

Fixpoint item (l : list Z) (i : Z) : Z :=
  match l with [] => 0 | x :: rest => if i =? 0 then x else item rest (i - 1) end.

Fixpoint store (l : list Z) (i v : Z) : list Z :=
  match l with [] => [] | x :: rest => if i =? 0 then v :: rest else x :: store rest (i - 1) v end.

Fixpoint items_from (l : list Z) (i : Z) (n : nat) : list Z :=
  match n with O => [] | S m => item l i :: items_from l (i + 1) m end.

Fixpoint store_from (l : list Z) (i : Z) (vs : list Z) : list Z :=
  match vs with [] => l | v :: rest => store_from (store l i v) (i + 1) rest end.

(** The limbs from [i] up to [j]. The kernel keeps its span in items 0 and 1, which are no limbs. *)
Definition load (l : list Z) (i j : Z) : option (list Z) :=
  if (j <=? i) || (2 <=? i) && (j <=? len l) then Some (items_from l i (Z.to_nat (j - i)))
  else None.

Definition add_to_limb (l : list Z) (i d : Z) : option (list Z) :=
  let sum := item l i + d in
  if (2 <=? i) && (i <? len l) && fits d && fits sum then Some (store l i sum) else None.

(** The number that limbs stand for, the lowest first. *)
Fixpoint number (l : list Z) : Z :=
  match l with [] => 0 | x :: rest => x + BASE * number rest end.

(** ** Doubles *)

Definition double_sign (bits : Z) : Z := if bits <? 0 then -1 else 1.
Definition biased (bits : Z) : Z := (bits / 2 ^ 52) mod 2048.
Definition double_digits (bits : Z) : Z :=
  bits mod 2 ^ 52 + (if 0 <? biased bits then 2 ^ 52 else 0).
Definition double_exponent (bits : Z) : Z := Z.max (biased bits) 1 - 1075.

(** The double, in units of 2^-1074. *)
Definition units (bits : Z) : Z :=
  double_sign bits * double_digits bits * 2 ^ (double_exponent bits + 1074).

(** ** The operations *)

Record accumulator := { span_first : Z; span_stop : Z; limbs : list Z }.

Definition new_accumulator (factors : Z) : accumulator :=
  {| span_first := 0; span_stop := 0; limbs := repeat 0 (Z.to_nat (factors * LIMBS)) |}.

Definition clear (t : accumulator) : option accumulator :=
  let? used := load (limbs t) (span_first t) (span_stop t) in
  Some {| span_first := len (limbs t); span_stop := 0;
          limbs := store_from (limbs t) (span_first t) (map (Z.mul 0) used) |}.

Fixpoint add_row_loop (l : list Z) (i times factor : Z) (digits : list Z) (spilled : Z) :=
  match digits with
  | [] => add_to_limb l i (times * spilled)
  | digit :: rest =>
      let product := factor * digit in
      if fits_unsigned product then
        let? l := add_to_limb l i (times * (product mod BASE + spilled)) in
        add_row_loop l (i + 1) times factor rest (product / BASE)
      else None
  end.

Definition add_row (t : accumulator) (i times factor : Z) (digits : list Z) : option accumulator :=
  let? l := add_row_loop (limbs t) i times factor digits 0 in
  Some {| span_first := Z.min (span_first t) i;
          span_stop := Z.max (span_stop t) (i + len digits + 1); limbs := l |}.

Definition four_digits (n : Z) : list Z :=
  let low := n mod 2 ^ 64 in let high := n / 2 ^ 64 in
  [low mod BASE; low / BASE; high mod BASE; high / BASE].

Definition add_product (t : accumulator) (times a b : Z) : option accumulator :=
  if (times =? 0) || (double_digits a =? 0) || (double_digits b =? 0) then Some t else
  let place := double_exponent a + double_exponent b - LOWEST in
  add_row t (place / 32) (times * double_sign a * double_sign b) (2 ^ (place mod 32))
    (four_digits (double_digits a * double_digits b)).

(** Carry through some limbs. This gives their digits, and what is carried out of the last. *)
Fixpoint carry_through (carry : Z) (l : list Z) : option (list Z * Z) :=
  match l with
  | [] => Some ([], carry)
  | x :: rest =>
      if fits x && fits (carry + x) then
        let? (digits, out) := carry_through ((carry + x) / BASE) rest in
        Some ((carry + x) mod BASE :: digits, out)
      else None
  end.

Definition sign_of (t : accumulator) : option Z :=
  let? used := load (limbs t) (span_first t) (span_stop t) in
  let? (digits, carry) := carry_through 0 used in
  Some (if carry <? 0 then -1 else if (carry =? 0) && forallb (Z.eqb 0) digits then 0 else 1).

(** Widen a span to hold each digit that is not 0. The first of them is in limb [i]. *)
Fixpoint widen (first stop i : Z) (digits : list Z) : Z * Z :=
  match digits with
  | [] => (first, stop)
  | digit :: rest =>
      if digit =? 0 then widen first stop (i + 1) rest
      else widen (Z.min first i) (i + 1) (i + 1) rest
  end.

Definition normalize (t : accumulator) : option (Z * accumulator) :=
  let? sign := sign_of t in
  let? used := load (limbs t) (span_first t) (span_stop t + 1) in
  let? (digits, _) := carry_through 0 (map (Z.mul sign) used) in
  let (first, stop) := widen (len (limbs t)) 0 (span_first t) digits in
  Some (sign, {| span_first := first; span_stop := stop;
                 limbs := store_from (limbs t) (span_first t) digits |}).

(** The kernel rounds these digits to a double. *)
Definition top_digits (t : accumulator) : option (Z * Z) :=
  if span_stop t <=? 0 then Some (0, 0) else
  let? top := load (limbs t) (span_stop t - 3) (span_stop t) in
  Some (number top, 32 * (span_stop t - 3) + LOWEST).

Fixpoint add_rows (t : accumulator) (i sign : Z) (factors digits : list Z) : option accumulator :=
  match factors with
  | [] => Some t
  | factor :: rest =>
      let? t := if factor =? 0 then Some t else add_row t i sign factor digits in
      add_rows t (i + 1) sign rest digits
  end.

Definition add_multiple (t : accumulator) (sign : Z) (a b : accumulator) : option accumulator :=
  let? factors := load (limbs a) (span_first a) (span_stop a) in
  let? digits := load (limbs b) (span_first b) (span_stop b) in
  if span_stop b =? 0 then Some t else add_rows t (span_first a + span_first b) sign factors digits.

(** Add each (times, a, b) in turn. *)
Fixpoint add_products (t : accumulator) (terms : list (Z * Z * Z)) : option accumulator :=
  match terms with
  | [] => Some t
  | (times, a, b) :: rest => let? t := add_product t times a b in add_products t rest
  end.

(** ** Rounding a length both ways

    [beyond bits] is the sign of the true length less that double. To ask it about a negative or
    an infinite double gives [None], and so does running out of [steps]. *)

Definition side_of (beyond : Z -> Z) (bits : Z) : option Z :=
  if bits =? INFINITE_BITS then Some (-1)
  else if (0 <=? bits) && (bits <? INFINITE_BITS) then Some (beyond bits) else None.

Fixpoint walk (beyond : Z -> Z) (steps : nat) (toward last : Z) : option (Z * Z) :=
  match steps with
  | O => None
  | S fewer =>
      let bits := last + toward in
      let? side := side_of beyond bits in
      if side =? toward then walk beyond fewer toward bits
      else Some (if side =? 0 then (bits, bits) else (Z.min bits last, Z.max bits last))
  end.

Definition round_both_ways (beyond : Z -> Z) (steps : nat) (near : Z) : option (Z * Z) :=
  let bits := near mod 2 ^ 63 in
  let? toward := side_of beyond bits in
  if toward =? 0 then Some (bits, bits) else walk beyond steps toward bits.
