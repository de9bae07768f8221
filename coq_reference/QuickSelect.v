(** * Selection by rank *)

From KNN Require Export Distance.

(** Split [l], keeping its order, into what is below, level with and above the pivot. *)
Definition partition3 {A} (pivot : A) (l : list A) (le : A -> A -> bool) :=
  (filter (fun x => le x pivot && negb (le pivot x)) l,
   filter (fun x => le x pivot && le pivot x) l,
   filter (fun x => negb (le x pivot)) l).

(** [fuel] only shows Coq that the recursion ends; the list's length is enough. *)
Fixpoint quick_select_loop {A} (fuel i : nat) (l : list A) (le : A -> A -> bool)
  : option (list A * A * list A) :=
  match fuel, l with
  | S fuel', p :: rest =>
      let '(below, level, above) := partition3 p rest le in
      if i <? length below then
        match quick_select_loop fuel' i below le with
        | Some (a, x, b) => Some (a, x, b ++ p :: level ++ above)
        | None => None
        end
      else if length below + length level <? i then
        match quick_select_loop fuel' (i - length below - length level - 1) above le with
        | Some (a, x, b) => Some (a ++ below ++ p :: level, x, b)
        | None => None
        end
      else
        let j := i - length below in
        Some (below ++ firstn j level, p, skipn j level ++ above)
  | _, _ => None
  end.

(** The item of rank [i], with the [i] items before it and the others after it. *)
Definition quick_select {A} (i : nat) (l : list A) (le : A -> A -> bool) :=
  quick_select_loop (length l) i l le.
