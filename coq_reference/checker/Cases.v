(** * Proofs by cases that no point loses a vote

    A case describes a point that loses the answer, by rows that are among its first K, rows that
    are not, and the ways in which it may lose. A friend is a row with the answer's label. Each step
    divides, narrows or closes the case on top of a stack, and a proof ends with none open.
    This file only counts. What it needs to know of distances it takes from Reach.v. *)

From KNN Require Export Neighbors.
Local Open Scope nat_scope.

(** [(f, classes)]: exactly [f] friends are inside, and one of [classes] has the votes it needs. *)
Notation threat := (nat * list label)%type.

(** The rows of other classes that may be inside are those of [unscreened] that are not outside. *)
Record case := {
  rows_inside : list nat; rows_outside : list nat; unscreened : list nat; threats : list threat }.

Inductive stack := Proved | Open (top : case) (rest : stack) | Stuck.

Definition is_in (l : list nat) : nat -> bool := let times := count l in fun i => 0 <? times i.

Definition without (unwanted l : list nat) : list nat :=
  let times := count unwanted in filter (fun i => times i =? 0) l.

Definition with_row (row : nat) (rows : list nat) : list nat := distinct (seq row 1 ++ rows).

Definition candidates_of (c : case) : list nat := without (rows_outside c) (unscreened c).

Definition with_threats (c : case) (ts : list threat) : case :=
  Build_case (rows_inside c) (rows_outside c) (unscreened c)
             (filter (fun t => 0 <? length (snd t)) ts).

(** The classes of a threat that are [listed], or with [wanted] false those that are not. *)
Definition focus (listed : list (option label * nat)) (wanted : bool) (t : threat) : threat :=
  let names := map fst (filter (fun entry => snd entry =? fst t) listed) in
  let is_named := is_in (map (fun name => match name with Some c => S c | None => 0 end) names) in
  (fst t, if is_named 0 then (if wanted then snd t else [])
          else filter (fun c => Bool.eqb (is_named (S c)) wanted) (snd t)).

Section Steps.
  Variables (n K : nat) (class_of : nat -> label) (own : label) (loses_ties : label -> bool).

  (** Whether [p] is always before [e], as [before e p]; a quick test that all the guards are; and
      whether weighted pairs of a near and a far row are out of reach. *)
  Variables (before : nat -> nat -> bool) (is_behind : list nat -> nat -> bool)
            (refutes : list (nat * nat * Z) -> sparse -> bool).

  Definition friends_in (rows : list nat) : list nat := filter (fun i => class_of i =? own) rows.

  Definition enemies_in (rows : list nat) : list nat :=
    filter (fun i => negb (class_of i =? own)) rows.

  Definition needed (c : label) (f : nat) : nat := if loses_ties c then S f else f.

  Definition is_kept (rows : list nat) : bool :=
    let votes := count (map class_of rows) in
    forallb (fun c => votes c <? needed c (votes own)) (map class_of (enemies_in rows)).

  Definition first_case : case :=
    let enemies := enemies_in (seq 0 n) in
    let classes := distinct (map class_of enemies) in
    with_threats (Build_case [] [] enemies [])
                 (map (fun f => (f, classes)) (filter (fun f => f + f <=? K) (seq 0 (S K)))).

  (** If a row is inside, so are the guards that are always before it. [hides] says that they
      cannot be, where [seats] is how many more rows would leave no place for it. *)
  Definition screen (guards : list nat) (c : case) : case :=
    let is_inside := is_in (rows_inside c) in
    let barred := filter (is_in (rows_outside c)) guards in
    let new := without (rows_inside c) (distinct guards) in
    let new_friends := friends_in new in
    let new_enemies := enemies_in new in
    let too_many := Z.abs_nat (maximum (map (fun t => Z.of_nat (S (fst t))) (threats c))) in
    let spare := too_many - length (friends_in (rows_inside c)) in
    let hides (is_before : nat -> bool) (seats : nat) :=
      existsb is_before barred ||
      let f := length (filter is_before new_friends) in
      (spare <=? f) || (seats <=? f + length (filter is_before new_enemies)) in
    let free := K - length (rows_inside c) in
    let all_hide := hides (fun _ => true) free in
    let is_behind_all := is_behind guards in
    let stays e :=
      negb (if is_inside e then hides (before e) (S K - length (rows_inside c))
            else if is_behind_all e then all_hide else hides (before e) free) in
    Build_case (rows_inside c) (rows_outside c) (filter stays (candidates_of c)) (threats c).

  (** The classes of a threat that can have the votes they need. The first tests are the same for
      all classes, and often settle it. *)
  Definition feasible (c : case) : threat -> list label :=
    let friends := length (friends_in (rows_inside c)) in
    let enemies := map class_of (enemies_in (rows_inside c)) in
    let seated := count enemies in
    let possible := map class_of (candidates_of c) in
    let available := count possible in
    let most := maximum (map (fun rival => Z.of_nat (available rival)) (distinct possible)) in
    fun t =>
      let f := fst t in
      if (friends <=? f) && (K <=? f + length possible) && (f + length enemies <=? K) &&
         (Z.of_nat f <=? most)%Z
      then filter (fun rival =>
             let votes := needed rival f in
             (votes <=? available rival) && (f + votes + length enemies <=? K + seated rival)) (snd t)
      else [].

  Definition is_impossible (c : case) : bool :=
    existsb (is_in (rows_outside c)) (rows_inside c) ||
    (0 <? length (without (unscreened c) (enemies_in (rows_inside c)))) ||
    let rivals := feasible c in forallb (fun t => length (rivals t) =? 0) (threats c).

  Definition has_pairs (c : case) (pairs : list (nat * nat * Z)) : bool :=
    forallb (is_in (rows_inside c)) (map fst (map fst pairs)) &&
    forallb (is_in (rows_outside c)) (map snd (map fst pairs)).

  Definition take_step (cases : stack) (s : step) : stack :=
    match cases with
    | Open c rest =>
        match s with
        | Split row =>
            if row <? n then
              Open (Build_case (with_row row (rows_inside c)) (rows_outside c) (unscreened c) (threats c))
                (Open (Build_case (rows_inside c) (with_row row (rows_outside c)) (unscreened c) (threats c))
                   rest)
            else Stuck
        | Focus listed =>
            Open (with_threats c (map (focus listed true) (threats c)))
              (Open (with_threats c (map (focus listed false) (threats c))) rest)
        | Screen guards => if forallb (fun p => p <? n) guards then Open (screen guards c) rest else Stuck
        | Conflict pairs walls => if has_pairs c pairs && refutes pairs walls then rest else Stuck
        | Count => if is_impossible c then rest else Stuck
        end
    | _ => Stuck
    end.
End Steps.
