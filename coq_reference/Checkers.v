(** * Checkers for anyone's answer

    Real data has equal points with different labels, which a label table cannot hold.
    From here on each row carries its own label. *)

From KNN Require Export Plurality.

Definition row := (datapt * label)%type.

Lemma row_eq_dec : forall a b : row, {a = b} + {a <> b}.
Proof. repeat decide equality. Defined.

(** What is left of [rows] without one copy of [x], if it has one. *)
Fixpoint remove_row (x : row) (rows : list row) : option (list row) :=
  match rows with
  | [] => None
  | y :: rest => if row_eq_dec x y then Some rest else option_map (cons y) (remove_row x rest)
  end.

Fixpoint remove_rows (near rows : list row) : option (list row) :=
  match near with
  | [] => Some rows
  | x :: rest => match remove_row x rows with Some others => remove_rows rest others | None => None end
  end.

Definition is_nearest_set (D : dist_metric) (K : nat) (rows : list row) (query : datapt)
    (near : list row) : bool :=
  match remove_rows near rows with
  | Some far =>
      (length near =? Nat.min K (length rows)) &&
      forallb (fun a => forallb (fun b => D query (fst a) <=? D query (fst b)) far) near
  | None => false
  end.

Definition is_plurality (m : label) (l : list label) : bool :=
  (0 <? count l m) && forallb (fun x => (x =? m) || (count l x <? count l m)) l.

Definition is_vote (outcome : option label) (l : list label) : bool :=
  match outcome with
  | Some m => is_plurality m l
  | None => forallb (fun m => negb (is_plurality m l)) l
  end.
