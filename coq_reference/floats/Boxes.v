(** * Step 3: no point scores below its box *)

From KNN.floats Require Export Scores.

(** The k-d tree's loop, over the gaps to a point or to a box. *)
Definition tree_score (m : metric) (axes : list nat) (gap : nat -> R) : R :=
  fold_left (fun s i => fl (join (fold_of m) s (fl (term m (gap i))))) axes 0.

Definition point_gap (x q : point) (i : nat) : R := fl (x i - q i).

Definition box_gap (low high q : point) (i : nat) : R :=
  Rmax (Rmax (fl (low i - q i)) (fl (q i - high i))) 0.

(** The tree's loop is one of the orders that [Computes] allows. *)
Lemma tree_score_computes m axes x q : Computes Double m axes x q (tree_score m axes (point_gap x q)).
Proof.
  unfold tree_score. induction axes as [| i axes IH] using rev_ind; [constructor |].
  rewrite fold_left_app. apply FoldsBoth; [exact IH |].
  rewrite <- (join_0_l (fold_of m) (term m _)), join_comm by apply term_nonneg.
  apply (FoldsTerm Double _ (fun i => term m (fl (x i - q i)))), FoldsNothing.
Qed.

Lemma tree_score_le m axes f g : (forall i, In i axes -> Rabs (f i) <= Rabs (g i)) ->
  tree_score m axes f <= tree_score m axes g.
Proof.
  unfold tree_score. induction axes as [| i axes IH] using rev_ind; intros H; [apply Rle_refl |].
  rewrite !fold_left_app. apply rnd_le, join_le; [| apply rnd_le, term_le]; auto with datatypes.
Qed.

Lemma flip_gap a b : fl (a - b) = - fl (b - a).
Proof. rewrite <- rnd_opp. f_equal. ring. Qed.

(** The tree never gives a point a lower score than a box that holds it. *)
Theorem box_score_sound : forall m axes low high x q,
  (forall i, In i axes -> low i <= x i <= high i) ->
  tree_score m axes (box_gap low high q) <= tree_score m axes (point_gap x q).
Proof.
  (* The box's gaps are no wider, and every operation after them is monotone. *)
  intros * H. apply tree_score_le. intros i Hi%H. unfold box_gap, point_gap.
  assert (fl (low i - q i) <= fl (x i - q i)) by (apply rnd_le; lra).
  assert (fl (q i - high i) <= - fl (x i - q i)) by (rewrite <- flip_gap; apply rnd_le; lra).
  rewrite Rabs_pos_eq by apply Rmax_r. repeat apply Rmax_lub; by_cases.
Qed.

(** A box around copies of one point has that point's score, so the tree need not score them. *)
Theorem box_score_of_a_point : forall m axes x q,
  tree_score m axes (box_gap x x q) = tree_score m axes (point_gap x q).
Proof.
  intros. apply Rle_antisym; [apply box_score_sound; intros; lra |].
  apply tree_score_le. intros i _. unfold box_gap, point_gap. rewrite (flip_gap (q i)).
  rewrite (Rabs_pos_eq (Rmax _ 0)) by apply Rmax_r.
  eapply Rle_trans; [| apply Rmax_l]. by_cases.
Qed.
