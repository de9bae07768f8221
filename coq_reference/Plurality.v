(** * The vote *)

From KNN Require Export Distance.

Definition count (l : list label) (x : label) : nat := length (filter (Nat.eqb x) l).

(** The label that occurs more often than any other, if there is one, and the highest count. *)
Fixpoint plurality (l : list label) : option label * nat :=
  match l with
  | [] => (None, 0)
  | h :: t =>
      let '(winner, highest) := plurality t in
      match 1 + count t h ?= highest with
      | Gt => (Some h, 1 + count t h)
      | Eq => (None, highest)
      | Lt => (winner, highest)
      end
  end.

Definition IsPlurality (m : label) (l : list label) : Prop :=
  In m l /\ forall x, x <> m -> count l x < count l m.

(** An outcome is the winner, or [None] when there is no winner. *)
Definition IsVote (outcome : option label) (l : list label) : Prop :=
  match outcome with
  | Some m => IsPlurality m l
  | None => forall m, ~ IsPlurality m l
  end.

(** ** Counting *)

Lemma count_cons h t x : count (h :: t) x = (if x =? h then 1 else 0) + count t x.
Proof. unfold count. simpl. now destruct (x =? h). Qed.

Lemma count_app a b x : count (a ++ b) x = count a x + count b x.
Proof. now apply filter_length_app. Qed.

Lemma count_perm a b x : Permutation a b -> count a x = count b x.
Proof. intros. now apply Permutation_length, filter_perm. Qed.

Lemma count_le_length l x : count l x <= length l.
Proof. apply filter_length_le. Qed.

Lemma count_pos l x : In x l <-> 0 < count l x.
Proof.
  induction l as [| h t IH]; [easy |]. rewrite count_cons. simpl. rewrite IH.
  destruct (Nat.eqb_spec x h); lia.
Qed.

Lemma count_two l x y : x <> y -> count l x + count l y <= length l.
Proof.
  intros. induction l as [| h t IH]; [easy |]. rewrite !count_cons. simpl.
  destruct (Nat.eqb_spec x h), (Nat.eqb_spec y h); lia.
Qed.

(** ** Winning, in terms of counts alone *)

Lemma plurality_by_counts m l :
  IsPlurality m l <-> forall x, x <> m -> count l x < count l m.
Proof.
  split; [now intros [] |]. intros H. split; [| easy]. apply count_pos. specialize (H (S m)). lia.
Qed.

(** A test of the rivals in [l] covers all rivals, if those outside [l] have no votes. *)
Lemma all_rivals_behind (votes : label -> nat) l m top :
  (forall x, ~ In x l -> votes x = 0) ->
  0 < top /\ forallb (fun x => (x =? m) || (votes x <? top)) l = true <->
  0 < top /\ forall x, x <> m -> votes x < top.
Proof.
  intros Habsent. rewrite forallb_forall. setoid_rewrite orb_true_iff.
  setoid_rewrite Nat.eqb_eq. setoid_rewrite Nat.ltb_lt.
  split; intros [Htop H]; (split; [easy |]); intros x Hx; specialize (H x); [| lia].
  destruct (in_dec Nat.eq_dec x l); [tauto | now rewrite Habsent].
Qed.

Lemma majority_wins m l : length l < 2 * count l m -> IsPlurality m l.
Proof. intros. apply plurality_by_counts. intros x Hx%(count_two l). lia. Qed.

Lemma vote_perm outcome a b : Permutation a b -> IsVote outcome a -> IsVote outcome b.
Proof.
  intros Hperm. assert (Hsame : forall m, IsPlurality m a <-> IsPlurality m b).
  { intros m. rewrite !plurality_by_counts. now setoid_rewrite (count_perm a b _ Hperm). }
  destruct outcome; simpl; now setoid_rewrite Hsame.
Qed.

Lemma vote_unique l first second : IsVote first l -> IsVote second l -> first = second.
Proof.
  destruct first as [a |], second as [b |]; simpl; intros Ha Hb;
    [| now apply Hb in Ha | now apply Ha in Hb | easy].
  destruct Ha as [_ Ha], Hb as [_ Hb]. specialize (Ha b). specialize (Hb a). f_equal. lia.
Qed.

(** ** [plurality] is correct *)

(** Either one label alone has the highest count, or two labels share it. *)
Lemma plurality_invariant l :
  let '(winner, highest) := plurality l in
  (forall x, count l x <= highest) /\
  match winner with
  | Some m => count l m = highest /\ forall x, x <> m -> count l x < highest
  | None => exists a b, a <> b /\ count l a = highest /\ count l b = highest
  end.
Proof.
  (* Idea: the winner alone says too little for an induction. So also say what [highest] is, and for
     a tie name two labels that reach it. *)
  (* Use induction on the list. In the empty list, the labels 0 and 1 tie with no votes. *)
  induction l as [| h t IH]; [split; [easy | now exists 0, 1] |].
  cbn [plurality]. destruct (plurality t) as [winner highest], IH as [Hmax Hwinner].
  (* The head gains one vote, and the other counts stay. *)
  assert (Hh : count (h :: t) h = 1 + count t h) by now rewrite count_cons, Nat.eqb_refl.
  assert (Hother : forall x, x <> h -> count (h :: t) x = count t x).
  { intros x Hx%Nat.eqb_neq. now rewrite count_cons, Hx. }
  (* Follow the function's three cases. In each, the bound on all counts is arithmetic. *)
  destruct (Nat.compare_spec (1 + count t h) highest); split;
    try (intros x; specialize (Hmax x); specialize (Hother x);
         destruct (Nat.eq_dec x h) as [-> |]; lia).
  - (* The head draws level. Some other label had the highest count, and the two now tie. *)
    assert (exists a, count t a = highest) as [a Ha].
    { destruct winner; [destruct Hwinner | destruct Hwinner as (? & ? & _ & ? & _)]; eauto. }
    assert (a <> h) by (intros ->; lia). exists a, h. rewrite Hother by easy. lia.
  - (* The head stays behind, so the old winner or the old tie stands. *)
    destruct winner as [m |].
    + destruct Hwinner as [Hm Hrest]. rewrite Hother by (intros ->; lia). split; [easy |].
      intros x Hx. destruct (Nat.eq_dec x h) as [-> |]; [lia | rewrite Hother; auto].
    + destruct Hwinner as (a & b & ? & ? & ?). exists a, b.
      now rewrite !Hother by (intros ->; lia).
  - (* The head passes the highest count, and wins alone. *)
    split; [easy |]. intros x Hx. rewrite Hother by easy. specialize (Hmax x). lia.
Qed.

Lemma plurality_votes l : IsVote (fst (plurality l)) l.
Proof.
  pose proof (plurality_invariant l) as H. destruct (plurality l) as [[m |] highest]; simpl.
  - destruct H as (_ & <- & H). now apply plurality_by_counts.
  - destruct H as (Hmax & a & b & ? & ? & ?). intros m [_ Hm].
    pose proof (Hm a). pose proof (Hm b). specialize (Hmax m). lia.
Qed.

(** [plurality] names a winner exactly when that label outnumbers every other. *)
Theorem plurality_spec : forall l m, fst (plurality l) = Some m <-> IsPlurality m l.
Proof.
  (* Idea: the function's outcome is a valid one, and a list has only one valid outcome. *)
  intros l m. pose proof (plurality_votes l) as H. split.
  - intros E. now rewrite E in H.
  - apply (vote_unique l _ (Some m) H).
Qed.

Example a_win_and_a_tie :
  (plurality [1; 2; 3; 2], plurality [1; 2; 1; 2]) = ((Some 2, 2), (None, 2)).
Proof. reflexivity. Qed.
