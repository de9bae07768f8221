(** * The checker of radii of a uniform vote, for any K

    It counts the votes at the centre and at the example, and follows the proof by cases of Cases.v
    with the geometry of Reach.v. *)

From KNN Require Export Cases Reach.
Local Open Scope Z_scope.

(** The score of each row from [z], as a numerator. *)
Definition scores_from (claim : vote_radius) (place : nat -> list Z) (z : list Z) : nat -> Z :=
  let m := metric_of (ranked_in claim) in cached (fun i => apart m z (place i)).

Definition first_rows (data : training) (claim : vote_radius) (key : nat -> Z) : list nat :=
  firstn (neighbor_count claim) (sort_by key (seq 0 (row_count data))).

Definition keeps_answer (data : training) (claim : vote_radius) (key : nat -> Z) : bool :=
  is_kept (label_of data) (answer (bracket claim)) (is_in (wins_ties_with claim))
          (first_rows data claim key).

(** [no_farther] for two rows, with the work on each row done once. *)
Definition bisectors (place : nat -> list Z) : nat -> nat -> half_space :=
  let doubled := cached (fun i => map (Z.mul 2) (place i)) in
  let squared := cached (fun i => inner (place i) (place i)) in
  fun near far => (map2 Z.sub (doubled far) (doubled near), squared far - squared near).

(** A tie goes to the earlier row, so a later row is before it only if strictly nearer. *)
Definition is_conflict_of (data : training) (claim : vote_radius) (place : nat -> list Z) :
    list (nat * nat * Z) -> sparse -> bool :=
  let d := (scale data * refinement (bracket claim))%positive in
  let w := free_units claim in
  let bisector := bisectors place in
  fun pairs walls =>
    let g := map (Z.mul (2 * Zpos d)) (expand (width data) walls) in
    match ranked_in claim, support g (bounds (bracket claim)) with
    | L2, Some b =>
        forallb (Z.leb 0) (map snd pairs) &&
        is_refuted d claim w
          (fold_left (fun h t => add_scaled h (snd t) (bisector (fst (fst t)) (snd (fst t)))) pairs (g, b))
          (existsb (fun t => (0 <? snd t) && (snd (fst t) <? fst (fst t))%nat) pairs)
    | _, _ => false
    end.

(** Whether, everywhere in reach, a row is after another. [key] is the score from the centre. *)
Definition always_after (data : training) (claim : vote_radius) (place : nat -> list Z)
    (key : nat -> Z) : nat -> nat -> bool :=
  let d := (scale data * refinement (bracket claim))%positive in
  let w := free_units claim in
  let bisector := bisectors place in
  let is_clear := stays_nearer d claim in
  cached (fun e => cached (fun p =>
    is_clear (key p) (key e) ||
    match ranked_in claim with
    | L2 => (key p <=? key e) && is_refuted d claim w (bisector e p) (p <? e)%nat
    | _ => (p <? e)%nat && (key p =? key e) && (apart Manhattan (place p) (place e) =? 0)
    end)).

Definition far_behind (is_clear : Z -> Z -> bool) (key : nat -> Z) (guards : list nat) : nat -> bool :=
  let farthest := maximum (map key guards) in fun e => is_clear farthest (key e).

Definition next_cases (data : training) (claim : vote_radius) (place : nat -> list Z)
    (key : nat -> Z) : stack -> step -> stack :=
  let class_of := cached (label_of data) in
  let loses_ties := cached (is_in (wins_ties_with claim)) in
  let before := always_after data claim place key in
  let is_clear := stays_nearer (scale data * refinement (bracket claim)) claim in
  let refutes := is_conflict_of data claim place in
  fun cases s =>
    take_step (row_count data) (neighbor_count claim) class_of (answer (bracket claim)) loses_ties
              before (far_behind is_clear key) refutes cases s.

Definition all_cases (data : training) (claim : vote_radius) : stack :=
  Open (first_case (row_count data) (neighbor_count claim) (label_of data) (answer (bracket claim)))
       Proved.

Definition needs_no_proof (stated : radius) : bool :=
  match lower stated with Some r => Qle_bool r 0 | None => false end.

Definition check_vote_radius (data : training) (claim : vote_radius) : bool :=
  let stated := bracket claim in
  let place := places data stated in
  let key := scores_from claim place (centre stated) in
  well_formed data && (0 <? neighbor_count claim)%nat && (neighbor_count claim <=? row_count data)%nat &&
  (length (centre stated) =? width data)%nat && (length (units claim) =? width data)%nat &&
  is_allowed stated (centre stated) && keeps_answer data claim key &&
  match example stated with
  | Some (y, upper) =>
      is_allowed stated y && is_within_units (scale data * refinement stated) claim y upper &&
      negb (keeps_answer data claim (scores_from claim place y))
  | None => true
  end &&
  (needs_no_proof stated ||
   match fold_left (next_cases data claim place key) (steps claim) (all_cases data claim) with
   | Proved => true
   | _ => false
   end).
