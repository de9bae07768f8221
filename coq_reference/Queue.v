(** * The bounded max-priority queue

    A queue is a plain list. [key] gives each item's priority. *)

From Coq Require Export Sorted.
From KNN Require Export Nearest.

Definition insert {A} (x : A) (pq : list A) : list A := x :: pq.

(** Walk the list with the greatest item so far. A beaten champion takes its victor's place. *)
Fixpoint delete_max_loop {A} (key : A -> nat) (champion : A) (pq : list A) : A * list A :=
  match pq with
  | [] => (champion, [])
  | x :: rest =>
      let '(winner, loser) := if key x <=? key champion then (champion, x) else (x, champion) in
      let '(top, others) := delete_max_loop key winner rest in
      (top, loser :: others)
  end.

Definition delete_max {A} (key : A -> nat) (pq : list A) : option (A * list A) :=
  match pq with
  | [] => None
  | x :: rest => Some (delete_max_loop key x rest)
  end.

Definition peek_max {A} (key : A -> nat) (pq : list A) : option A :=
  option_map fst (delete_max key pq).

Definition insert_bounded {A} (K : nat) (key : A -> nat) (x : A) (pq : list A) : list A :=
  let grown := insert x pq in
  if K <? length grown then
    match delete_max key grown with Some (_, rest) => rest | None => [] end
  else grown.

Fixpoint pq_to_list_loop {A} (fuel : nat) (key : A -> nat) (pq : list A) : list A :=
  match fuel, delete_max key pq with
  | S fuel', Some (top, rest) => top :: pq_to_list_loop fuel' key rest
  | _, _ => []
  end.

(** The queue's items, greatest key first. *)
Definition pq_to_list {A} (key : A -> nat) (pq : list A) : list A :=
  pq_to_list_loop (length pq) key pq.

Lemma delete_max_loop_correct {A} (key : A -> nat) : forall pq champion,
  let '(top, rest) := delete_max_loop key champion pq in
  Permutation (champion :: pq) (top :: rest) /\
  forall x, In x (champion :: pq) -> key x <= key top.
Proof.
  induction pq as [| y pq IH]; intros champion; simpl.
  - split; [easy | now intros x [-> | []]].
  - destruct (Nat.leb_spec (key y) (key champion)); [specialize (IH champion) | specialize (IH y)];
      destruct (delete_max_loop key _ pq) as [top rest], IH as [Hperm Hmax];
      pose proof (Hmax _ (in_eq _ _)); split;
      try (intros x [<- | [<- | ?]]; auto with datatypes; lia);
      rewrite (perm_swap _ top), <- Hperm; rearrange.
Qed.

(** Deleting takes out one item with the greatest key and keeps the others. *)
Theorem delete_max_correct : forall A (key : A -> nat) pq,
  match delete_max key pq with
  | Some (top, rest) => Permutation pq (top :: rest) /\ forall x, In x pq -> key x <= key top
  | None => pq = []
  end.
Proof. intros A key [| x pq]; [easy | apply delete_max_loop_correct]. Qed.

Lemma pq_to_list_loop_correct {A} (key : A -> nat) : forall fuel pq, length pq <= fuel ->
  Permutation pq (pq_to_list_loop fuel key pq) /\
  StronglySorted (fun a b => key b <= key a) (pq_to_list_loop fuel key pq).
Proof.
  induction fuel as [| fuel IH]; intros pq Hfuel; simpl.
  - destruct pq; [repeat constructor | easy].
  - pose proof (delete_max_correct A key pq) as H.
    destruct (delete_max key pq) as [[top rest] |]; [| subst; repeat constructor].
    destruct H as [Hperm Hmax]. rewrite Hperm in Hfuel.
    destruct (IH rest) as [Hrest Hsorted]; [simpl in Hfuel; lia |].
    split; [now rewrite <- Hrest |]. constructor; [easy |].
    apply Forall_forall. intros x Hx. apply Hmax. rewrite Hperm, Hrest. now right.
Qed.

(** Emptying the queue lists every item, greatest key first. *)
Theorem pq_to_list_correct : forall A (key : A -> nat) pq,
  Permutation pq (pq_to_list key pq) /\
  StronglySorted (fun a b => key b <= key a) (pq_to_list key pq).
Proof. intros. now apply pq_to_list_loop_correct. Qed.

(** The search's invariant: the queue holds the [K] best of the items seen so far. *)
Lemma insert_bounded_nearest {A} (key : A -> nat) K seen pq x :
  IsNearest key K seen pq -> IsNearest key K (x :: seen) (insert_bounded K key x pq).
Proof.
  (* Idea: the item that comes out is the worst of the K + 1, so it can join those left out. *)
  (* [far] names the items that were seen and are not in the queue. Is the queue full? *)
  intros Hnear. pose proof Hnear as (Hlen & far & Hsplit & Hle). unfold insert_bounded, insert.
  destruct (Nat.ltb_spec K (length (x :: pq))) as [Hfull | Hroom]; cbn [length] in *.
  - (* It is full. So [top] comes out, and no item of [rest] has a greater key. *)
    pose proof (delete_max_correct A key (x :: pq)) as H.
    destruct (delete_max key (x :: pq)) as [[top rest] |]; [| easy]. destruct H as [Hperm Hmax].
    assert (Hrest : forall a, In a rest -> key a <= key top).
    { intros a Ha. apply Hmax. rewrite Hperm. now right. }
    (* The length is right, and [top] joins the items left out. *)
    split; [apply Permutation_length in Hperm; simpl in *; lia |].
    exists (top :: far). split; [rewrite Hsplit, app_comm_cons, Hperm; rearrange |].
    (* It remains to compare [rest] with [far]. Either [top] is the newcomer, or it is not. *)
    intros a b Ha [<- | Hb]; [auto |].
    assert (In top (x :: pq)) as [-> | Htop] by (rewrite Hperm; now left).
    + (* The newcomer went straight out, so the queue has the same items as before. *)
      apply Permutation_cons_inv in Hperm. apply Hle; [now rewrite Hperm | easy].
    + (* [top] was in the old queue, so its key lies between those of [a] and [b]. *)
      transitivity (key top); auto.
  - (* There is room, so the queue holds everything that was seen. *)
    apply nearest_of_few; [simpl; lia |]. apply nearest_of_few in Hnear; [auto | lia].
Qed.
