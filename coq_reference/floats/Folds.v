(** * Sums and maxima over the axes, exact and rounded *)

From KNN.floats Require Export Constants.

Inductive fold := Sum | Maximum.

Definition join (o : fold) (a b : R) : R := match o with Sum => a + b | Maximum => Rmax a b end.

Fixpoint total (o : fold) (t : nat -> R) (axes : list nat) : R :=
  match axes with
  | [] => 0
  | i :: rest => join o (t i) (total o t rest)
  end.

Notation sum := (total Sum).

Notation dot axes a b := (sum (fun i => a i * b i) axes).

Definition dim (axes : list nat) : R := INR (length axes).

(** The engine's limit on columns. The cosine's filter adds one. *)
Notation Few axes := (dim axes <= MAX_COLUMNS + 1).

(** [Folds F o t axes s]: [s] is a result of folding the terms [t] in the format [F], in any order
    and grouping. A term joins a partial result unrounded, as in a fused multiply-add. To round
    it first, let it join the empty result 0. *)
Inductive Folds (F : format) (o : fold) (t : nat -> R) : list nat -> R -> Prop :=
| FoldsNothing : Folds F o t [] 0
| FoldsTerm i a s : Folds F o t a s -> Folds F o t (i :: a) (rnd F (join o (t i) s))
| FoldsBoth a b s s' :
    Folds F o t a s -> Folds F o t b s' -> Folds F o t (a ++ b) (rnd F (join o s s'))
| FoldsInAnyOrder a b s : Permutation a b -> Folds F o t a s -> Folds F o t b s.

Lemma dim_nonneg axes : 0 <= dim axes.
Proof. apply pos_INR. Qed.

Lemma dim_nil : dim [] = 0.
Proof. easy. Qed.

Lemma dim_cons i axes : dim (i :: axes) = dim axes + 1.
Proof. apply S_INR. Qed.

Lemma dim_app a b : dim (a ++ b) = dim a + dim b.
Proof. unfold dim. now rewrite app_length, plus_INR. Qed.

Lemma dim_perm a b : Permutation a b -> dim a = dim b.
Proof. unfold dim. now intros ->. Qed.

(** ** Exact totals *)

Lemma total_nonneg o t axes : (forall i, 0 <= t i) -> 0 <= total o t axes.
Proof. intros H. induction axes as [| i]; simpl; [lra |]. specialize (H i). destruct o; simpl; by_cases. Qed.

Lemma join_0_l o a : 0 <= a -> join o 0 a = a.
Proof. destruct o; simpl; intros; by_cases. Qed.

Lemma join_comm o a b : join o a b = join o b a.
Proof. destruct o; [apply Rplus_comm | apply Rmax_comm]. Qed.

Lemma join_assoc o a b c : join o (join o a b) c = join o a (join o b c).
Proof. destruct o; [apply Rplus_assoc | symmetry; apply Rmax_assoc]. Qed.

Lemma join_le o a b c d : a <= c -> b <= d -> join o a b <= join o c d.
Proof. destruct o; simpl; intros; by_cases. Qed.

Lemma total_app o t a b : (forall i, 0 <= t i) ->
  total o t (a ++ b) = join o (total o t a) (total o t b).
Proof.
  intros H. induction a as [| i a IH]; simpl; [| now rewrite IH, join_assoc].
  now rewrite join_0_l by now apply total_nonneg.
Qed.

Lemma total_perm o t a b : Permutation a b -> total o t a = total o t b.
Proof.
  induction 1 as [| | i j |]; simpl; try congruence. now rewrite <- !join_assoc, (join_comm o (t j)).
Qed.

Lemma total_ext o f g axes : (forall i, f i = g i) -> total o f axes = total o g axes.
Proof. intros H. induction axes; simpl; congruence. Qed.

Lemma total_le o f g axes : (forall i, In i axes -> f i <= g i) -> total o f axes <= total o g axes.
Proof. induction axes; simpl; auto using join_le with floats. Qed.

Lemma term_le_total o t axes i : (forall i, 0 <= t i) -> In i axes -> t i <= total o t axes.
Proof.
  intros H (a & b & ->)%in_split. rewrite <- (total_perm _ _ _ _ (Permutation_middle a b i)).
  pose proof (total_nonneg o t (a ++ b) H). destruct o; simpl; by_cases.
Qed.

(** A bound on each term carries over to the total. *)
Lemma total_le_scaled o c f g h axes : 0 <= c -> (forall i, 0 <= h i) ->
  (forall i, In i axes -> f i <= c * g i + h i) -> total o f axes <= c * total o g axes + sum h axes.
Proof.
  intros Hc Hh. induction axes as [| i axes IH]; simpl; intros H; [lra |].
  pose proof (H i (or_introl eq_refl)). specialize (IH (fun j Hj => H j (or_intror Hj))).
  pose proof (Hh i). pose proof (total_nonneg Sum h axes Hh).
  destruct o; simpl; [lra |]. rewrite <- RmaxRmult by easy. by_cases.
Qed.

Lemma sum_add f g axes : sum (fun i => f i + g i) axes = sum f axes + sum g axes.
Proof. induction axes; simpl; lra. Qed.

Lemma sum_app f a b : sum f (a ++ b) = sum f a + sum f b.
Proof. induction a; simpl; lra. Qed.

Lemma sum_scale c f axes : sum (fun i => c * f i) axes = c * sum f axes.
Proof. induction axes as [| i axes IH]; simpl; [| rewrite IH]; lra. Qed.

Lemma sum_const c axes : sum (fun _ => c) axes = dim axes * c.
Proof. induction axes; [rewrite dim_nil | rewrite dim_cons]; simpl; lra. Qed.

Lemma abs_sum_le f axes : Rabs (sum f axes) <= sum (fun i => Rabs (f i)) axes.
Proof. induction axes; simpl; [rewrite Rabs_R0 | eapply Rle_trans; [apply Rabs_triang |]]; lra. Qed.

Lemma total_le_const o f c axes : 0 <= c -> (forall i, f i <= c) -> total o f axes <= dim axes * c.
Proof.
  intros Hc H. pose proof (total_le_scaled o 0 f f (fun _ => c) axes) as Hle.
  rewrite sum_const, Rmult_0_l, Rplus_0_l in Hle. apply Hle; auto with floats.
  intros i _. specialize (H i). lra.
Qed.

Lemma whole_dot axes (a b : nat -> R) : (forall i, In i axes -> Multiple 0 (a i) /\ Multiple 0 (b i)) ->
  Multiple 0 (dot axes a b).
Proof.
  induction axes as [| i axes IH]; simpl; intros H; [apply multiple_0 |].
  apply multiple_plus; [apply (multiple_mult 0 0); [apply H; auto .. | easy] | auto].
Qed.

(** Turn a linear inequality that holds on each axis into the same inequality between sums. *)
Ltac sum_up H axes :=
  apply (total_le Sum _ _ axes) in H; rewrite ?sum_add, ?sum_const, ?sum_scale in H.

(** ** Rounded totals *)

Lemma close_join o e a b c d : Close e a b -> Close e c d -> Close e (join o a c) (join o b d).
Proof.
  unfold Close. destruct o; simpl; [lra |]. unfold Rmax. do 2 destruct Rle_dec; lra.
Qed.

Lemma close_total o e f g axes : (forall i, Close e (f i) (g i)) ->
  Close e (total o f axes) (total o g axes).
Proof. intros H. induction axes; simpl; [unfold Close; lra | now apply close_join]. Qed.

Lemma multiple_join o e a b : Multiple e a -> Multiple e b -> Multiple e (join o a b).
Proof. destruct o; [apply multiple_plus | apply Rmax_case]. Qed.

Lemma folds_holds F o t axes s : Folds F o t axes s -> Holds F s.
Proof. induction 1; auto with floats. Qed.

Lemma folds_multiple F o t e axes s : (forall i, Multiple e (t i)) -> Folds F o t axes s ->
  Multiple e s.
Proof. induction 2; auto using multiple_join with floats. Qed.

(** No term passes through more roundings than there are terms, since adding 0 is exact. *)
Lemma folds_close F o t axes s : (forall i, 0 <= t i) -> (forall i, Multiple (lowest F) (t i)) ->
  Folds F o t axes s -> Close (dim axes * roundoff F) (total o t axes) s.
Proof.
  intros Hpos Hgrid. pose proof (roundoff_small F) as Hu.
  assert (Hnil : forall s, Close (dim [] * roundoff F) 0 s -> s = 0)
    by (rewrite dim_nil; unfold Close; intros; lra).
  induction 1 as [| i a s Ha%folds_holds IH | a b s s' Ha%folds_holds IHa Hb%folds_holds IHb
                  | a b s Hperm _ IH].
  - unfold Close. simpl. lra.
  - pose proof (dim_nonneg a). rewrite dim_cons, Rmult_plus_distr_r, Rmult_1_l.
    apply close_then_rnd; [| nra | auto using multiple_join with floats].
    apply close_join; [apply close_refl; [nra | easy] | easy].
  - destruct a as [| i a].
    { rewrite (Hnil s IHa), join_0_l, rnd_exact; [easy | easy | apply IHb]. }
    destruct b as [| j b].
    { rewrite (Hnil s' IHb), app_nil_r, join_comm, join_0_l, rnd_exact; [easy | easy | apply IHa]. }
    rewrite total_app, dim_app, !dim_cons in * by easy.
    pose proof (dim_nonneg a). pose proof (dim_nonneg b).
    apply close_weaken with ((dim a + dim b + 1) * roundoff F + roundoff F); [| lra].
    apply close_then_rnd; [| nra | auto using multiple_join with floats].
    apply close_join; (eapply close_weaken; [eassumption | nra]).
  - now rewrite <- (dim_perm _ _ Hperm), <- (total_perm _ _ _ _ Hperm).
Qed.

(** Counting is exact, even in single precision. *)
Lemma folds_count F t axes s : (forall i, t i = 0 \/ t i = 1) -> Few axes ->
  Folds F Sum t axes s -> s = sum t axes.
Proof.
  intros Ht Hdim H.
  assert (Hpos : forall i, 0 <= t i) by (intros i; destruct (Ht i); lra).
  assert (Hexact : forall a, Few a -> rnd F (sum t a) = sum t a).
  { intros a Ha. assert (exists n, sum t a = IZR n /\ 0 <= IZR n <= dim a) as (n & -> & Hn).
    { clear Ha. induction a as [| i a (n & E & Hn)]; [exists 0%Z; rewrite dim_nil; simpl; lra |].
      rewrite dim_cons. destruct (Ht i); [exists n | exists (n + 1)%Z; rewrite plus_IZR]; simpl; lra. }
    rewrite <- (Rmult_1_r (IZR n)). apply rnd_exact, (holds_count F n 0); [| now destruct F].
    apply lt_IZR. rewrite abs_IZR. simpl. constants. by_cases. }
  induction H as [| i a s _ IH | a b s s' _ IHa _ IHb | a b s Hperm _ IH]; [easy | | |].
  - rewrite IH by (rewrite dim_cons in Hdim; lra). now apply (Hexact (i :: a)).
  - pose proof (dim_nonneg a). pose proof (dim_nonneg b). pose proof (dim_app a b).
    rewrite IHa, IHb, <- total_app by (easy || lra). now apply Hexact.
  - rewrite <- (total_perm _ _ _ _ Hperm). apply IH. now rewrite (dim_perm _ _ Hperm).
Qed.
